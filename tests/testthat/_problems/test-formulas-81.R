# Extracted from test-formulas.R:81

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "beamsieve", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
pool <- c("wt", "hp", "qsec", "log(disp)", "factor(cyl)")

# test -------------------------------------------------------------------------
scorer <- function(formula, train, test) sqrt(mean((test$mpg - predict(lm(formula, train), test))^2))
own <- search_formulas(pool[1:4], "mpg", mtcars, n = 4, metric = "rmse", scorer = scorer)
built_in <- search_formulas(pool[1:4], "mpg", mtcars, n = 4, metric = "rmse")
expect_equal(own$outer$baseline, built_in$outer$baseline)
expect_true(all(own$outer$score < own$outer$baseline))
