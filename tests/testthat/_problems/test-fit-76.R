# Extracted from test-fit.R:76

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "beamsieve", path = "..")
attach(test_env, warn.conflicts = FALSE)

# test -------------------------------------------------------------------------
withr::local_seed(3)
data <- product_data(800)[1:3]
eta <- data$a * data$b / 6 - 2
years <- runif(800, 1, 9)
data$w <- sample(1:3, 800, TRUE)
counts <- cbind(data, years, n = rpois(800, years * exp(eta)))
fit <- beamsieve(n ~ . + offset(log(years)), counts, family = poisson, weights = w)
judge <- glm(formula(fit), poisson, counts, weights = w)
expect_equal(unname(coef(fit)), unname(coef(judge)), tolerance = 1e-7)
expect_equal(predict(fit, counts[1:3, ]), unname(fitted(judge)[1:3]), tolerance = 1e-7)
labels <- cbind(data, sick = runif(800) < plogis(eta))
fit <- beamsieve(sick ~ ., labels, shrinkage = FALSE)
expect_equal(residuals(fit), unname(residuals(glm(formula(fit), binomial, labels), "response")), tolerance = 1e-6)
times <- cbind(data, time = ceiling(10 * rexp(800, exp(eta))), status = 1 + rbinom(800, 1, 0.7))
fit <- beamsieve(survival::Surv(time, status) ~ ., times, required = "c")
judge <- survival::coxph(formula(fit), times)
expect_identical(fit$terms, c("c", "(a * b)"))
expect_equal(unname(coef(fit)), unname(coef(judge)), tolerance = 1e-6)
expect_equal(residuals(fit), unname(residuals(judge)), tolerance = 1e-5)
