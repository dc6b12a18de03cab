skip_without_python()

test_that("a fit prints, predicts and refits by lm", {
  data <- product_data()
  fit <- beamsieve(y ~ ., data)
  refit <- lm(formula(fit), data)
  expect_named(coef(fit), c("(Intercept)", "(a * b)"))
  expect_equal(unname(coef(fit)), unname(coef(refit)))
  expect_equal(predict(fit, data[1:3, c("b", "a")]), unname(fitted(refit)[1:3]))
  expect_equal(residuals(fit), unname(residuals(refit)))
  expect_equal(glance(fit)$r.squared, summary(refit)$r.squared)
  expect_equal(tidy(fit)$estimate, unname(coef(fit)))
  expect_equal(augment(fit)$.fitted, fitted(fit))
  expect_output(print(fit), "(a * b)", fixed = TRUE)
  expect_output(print(summary(fit)), "Not certified")
  expect_output(print(equations(fit)), "\\*  1 ")
  expect_length(predict(fit, data[0, ]), 0)
  expect_error(predict(fit, data["a"]), "no column `b`", class = "beamsieve_input_error")
})

test_that("the formula decides what is searched", {
  data <- product_data()
  read <- function(formula, ...) sort(beamsieve(formula, data, max_depth = 0, ...)$selection_report$formula)
  expect_equal(read(y ~ . - c), c("a", "b"))
  expect_equal(read(log(y + 9) ~ a:b + sqrt(c)), c("`sqrt(c)`", "a", "b"))
  expect_equal(read(y ~ ., weights = c), c("a", "b"))
  fit <- beamsieve(y ~ log(a) + b, data, max_depth = 0)
  expect_equal(predict(fit, data[1:2, ]), unname(fitted(lm(formula(fit), data))[1:2]))
  expect_error(beamsieve(y ~ poly(a, 2), data), "matrix")
  expect_error(beamsieve(y ~ a - 1, data), "intercept")
})

test_that("columns are certified by default, and supporting ones are marked", {
  fit <- beamsieve(y ~ ., product_data())
  expect_named(fit$column_report, c("column", "p_value", "q_value", "certified"))
  expect_setequal(fit$column_report$column[fit$column_report$certified], c("a", "b"))
  expect_identical(fit$fdr_scope, "columns")
  expect_identical(unlist(glance(fit)[c("n.certified", "n.candidates")], use.names = FALSE), 2:3)

  thin <- beamsieve(rating ~ ., attitude[c("rating", "learning", "advance", "critical")])
  supporting <- tidy(thin)$term[tidy(thin)$role == "supporting"]
  expect_gt(length(supporting), 0)
  expect_output(print(thin), paste("supporting, not certified:", toString(supporting)), fixed = TRUE)
  expect_equal(eval(str2lang(to_r(thin)))(attitude), predict(thin, attitude))
})

test_that("selection_holdout chooses the procedure", {
  screened <- beamsieve(y ~ ., product_data(), selection_holdout = 0.5)
  expect_identical(screened$fdr_scope, "screened set")
  expect_null(screened$column_report)
  untested <- beamsieve(y ~ ., product_data(), selection_holdout = NULL)
  expect_false(untested$fdr_controlled)
  expect_identical(untested$terms, "(a * b)")
  expect_identical(glance(untested)$n.certified, 0L)
})

test_that("NA of every type, levels and names cross intact", {
  data <- messy_data()
  fit <- beamsieve(y ~ ., data, shrinkage = FALSE)
  for (piece in c("`dose (mg/kg)`^2", "is_missing(smoker)", "(code == \"NA\")", "days(seen, ", "fill(count, ")) {
    expect_match(equation(fit), piece, fixed = TRUE)
  }
  expect_lt(sd(residuals(fit)), 1.3)
  expect_equal(fitted(fit), unname(fitted(lm(formula(fit), data))))
  expect_equal(eval(parse(text = to_r(fit)))(data), fitted(fit))
  expect_identical(predict(fit, data[7, ]), fitted(fit)[7])
  expect_warning(predict(fit, transform(data, code = "new") |> setNames(names(data))), class = "beamsieve_data_warning")
})

test_that("a factor response gives a classifier that keeps its level order", {
  data <- product_data()
  data$y <- cut(data$y, c(-Inf, 8, 16, Inf), c("small", "big", "huge"))
  fit <- beamsieve(y ~ ., data)
  expect_identical(levels(predict(fit, data)), levels(data$y))
  expect_gt(mean(predict(fit) == data$y), 0.9)
  expect_equal(rowSums(predict(fit, data[1:2, ], type = "prob")), c(1, 1))
  expect_identical(rownames(coef(fit)), levels(data$y))
})

test_that("families agree with glm and coxph", {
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
  expect_identical(fit$terms[1:2], c("c", "(a * b)"))
  expect_equal(unname(coef(fit)), unname(coef(judge)), tolerance = 1e-6)
  expect_equal(residuals(fit), unname(residuals(judge)), tolerance = 1e-5)
  curve <- summary(survival::survfit(judge, times[1, ]), times = c(2, 5))$surv
  expect_equal(c(predict(fit, times[1, ], type = "survival", times = c(2, 5))), curve, tolerance = 1e-6)
})

test_that("groups restore the guarantee", {
  expect_warning(fit <- beamsieve(weight ~ Time + Diet, ChickWeight), class = "beamsieve_dependence_warning")
  expect_false(fit$fdr_controlled)
  expect_true(beamsieve(weight ~ ., ChickWeight, groups = Chick)$fdr_controlled)
})

test_that("errors and warnings are classed and in R's words", {
  data <- product_data()
  expect_error(beamsieve(y ~ ., data, input_test = NA), "is NA, but .* TRUE or FALSE", class = "beamsieve_error")
  expect_error(beamsieve(y ~ ., data, weights = -a), "`weights`", class = "beamsieve_input_error")
  expect_error(beamsieve(y ~ ., data, max_depth = 99), class = "beamsieve_limit_error")
  expect_warning(beamsieve(y ~ c, data), class = "beamsieve_no_discoveries_warning")
  data$a[5] <- 100 * data$a[5]
  expect_warning(fit <- beamsieve(y ~ ., data), "row\\(s\\) 5:")
  expect_identical(fit$discounted_rows, 5L)
})

test_that("models survive files and new processes", {
  data <- product_data()
  fit <- beamsieve(y ~ ., data)
  path <- withr::local_tempfile()
  save_model(fit, path)
  expect_identical(predict(load_model(path), data), predict(fit, data))
  writeLines("{", path)
  expect_error(load_model(path), class = "beamsieve_model_file_error")

  saveRDS(fit, path)
  shown <- in_new_process(sprintf(
    "library(beamsieve); fit <- readRDS(%s); print(fit)
     cat(reticulate::py_available(), sprintf('%%a', predict(fit, fit$data[1, ])))", deparse(path)
  ))
  expect_identical(shown[3], paste(FALSE, sprintf("%a", fitted(fit)[1])))
})

test_that("every plot builds", {
  fit <- beamsieve(y ~ ., product_data())
  points <- ggplot2::layer_data(ggplot2::autoplot(fit, "fit"), 2)
  expect_equal(points$x, fitted(fit))
  search <- search_formulas(c("wt", "hp", "qsec"), "mpg", mtcars, n = 3)
  objects <- list(fit, stability_report(fit, 2), search, search$weights)
  for (plot in c(lapply(objects, ggplot2::autoplot), list(ggplot2::autoplot(fit, "path")))) {
    expect_gt(nrow(ggplot2::layer_data(plot)), 0)
  }
})
