skip_without_python()

births <- transform(MASS::birthwt, race = factor(race))

test_that("a required term has one estimate and interval everywhere", {
  fit <- beamsieve(low ~ . - bwt, births, family = binomial, required = ~ smoke + ns(lwt, 2), monotone = c(age = -1))
  row <- tidy(fit, conf.int = TRUE, exponentiate = TRUE)[2, ]
  expect_identical(row$term, "smoke")
  expect_false(row$assumes.form)
  expect_equal(log(c(row$conf.low, row$conf.high)), confint(fit, "smoke")[1, ], ignore_attr = TRUE)
  expect_equal(row$std.error^2, vcov(fit)["smoke", "smoke"])
  expect_equal(log(row$in.equation), coef(fit)[["smoke"]])
  expect_equal(row$estimate, exp(coef(glm(low ~ . - bwt, binomial, births))[["smoke"]]), tolerance = 0.15)
})

test_that("the designs agree with the functions that refit their formulas", {
  strata <- survival::strata
  Surv <- survival::Surv # nolint: object_name.
  housing <- MASS::housing[rep(1:72, MASS::housing$Freq), 1:4]
  cases <- list(
    list(Surv(time, status) ~ . + strata(celltype, trt), survival::veteran, NULL, survival::coxph),
    list(Surv(start, stop, event) ~ age + year, survival::heart, NULL, survival::coxph),
    list(cbind(ncases, ncontrols) ~ ., esoph, binomial, function(formula, data) glm(formula, binomial, data)),
    list(mpg ~ wt + hp, mtcars, Gamma("log"), function(formula, data) glm(formula, Gamma("log"), data)),
    list(Days ~ ., MASS::quine, "negative_binomial", function(formula, data) MASS::glm.nb(formula, data)),
    list(Sat ~ ., housing, "ordinal", function(formula, data) MASS::polr(formula, data)),
    list(mpg ~ wt, mtcars, NULL, lm)
  )
  for (case in cases) {
    fit <- suppressWarnings(beamsieve(case[[1]], case[[2]], family = case[[3]], shrinkage = FALSE, max_depth = 0))
    data <- case[[2]]
    judge <- case[[4]](formula(fit), data)
    expect_equal(unname(coef(fit)), unname(coef(judge)), tolerance = 1e-4)
    expect_equal(c(AIC(fit), BIC(fit), nobs(fit)), c(AIC(judge), BIC(judge), nobs(judge)), tolerance = 1e-7)
    expect_identical(ncol(model.matrix(fit)), length(coef(judge)))
    expect_identical(nrow(augment(fit)), nrow(data))
    if (!inherits(judge, "polr")) {
      expect_equal(residuals(fit, "deviance"), unname(residuals(judge, "deviance")), tolerance = 1e-4)
    }
  }
})

test_that("a stratified fit predicts curves, also once it is loaded", {
  veteran <- survival::veteran
  fit <- beamsieve(survival::Surv(time, status) ~ karno + age + survival::strata(celltype), veteran)
  curves <- predict(fit, veteran, type = "survival", times = 100)
  expect_identical(predict(fit, veteran[60, ], type = "survival", times = 100)[1], curves[60])
  path <- withr::local_tempfile()
  save_model(fit, path)
  loaded <- load_model(path)
  expect_identical(predict(loaded, veteran, type = "survival", times = 100, strata = veteran$celltype), curves)
  expect_error(predict(loaded, veteran, type = "survival"), "strata", class = "beamsieve_input_error")
  external <- validation_report(loaded, transform(veteran, y = survival::Surv(time, status)), strata = celltype)
  expect_identical(external$scores, validation_report(fit, veteran)$scores)
})

test_that("a row's stratum depends on neither the other rows nor the order of the columns", {
  veteran <- survival::veteran
  fit <- beamsieve(survival::Surv(time, status) ~ karno + survival::strata(age > median(age), trt), veteran)
  alone <- vapply(1:6, function(row) predict(fit, veteran[row, ], "time", times = 100), 0)
  expect_identical(alone, predict(fit, type = "time", times = 100)[1:6])
  judge <- with(veteran, data.frame(time, status, karno, old = age > median(age), trt))
  strata <- survival::strata
  cox <- survival::coxph(survival::Surv(time, status) ~ karno + strata(old, trt), judge)
  means <- summary(survival::survfit(cox, judge[1:6, ]), rmean = 100)$table[, "rmean"]
  plain <- beamsieve(survival::Surv(time, status) ~ karno + strata(old, trt), judge, max_depth = 0, shrinkage = FALSE)
  save_model(plain, path <- withr::local_tempfile())
  found <- predict(load_model(path), judge[1:6, ], "time", times = 100, strata = judge[1:6, c("trt", "old")])
  expect_equal(found, unname(means), tolerance = 1e-6)
  expect_error(update(fit, . ~ karno + strata(cut(age, 3))), "own columns", class = "beamsieve_input_error")
  expect_error(update(fit, survival::Surv(time, factor(status)) ~ .), "factor", class = "beamsieve_input_error")
})

test_that("a validation prints and draws", {
  fit <- beamsieve(low ~ . - bwt, births, family = binomial, required = "smoke")
  report <- validation_report(fit, n_repeats = 1)
  expect_output(print(report), "odds ratio")
  expect_setequal(report$effects$column, setdiff(names(births), c("low", "bwt")))
  for (type in c("effects", "forest", "calibration")) {
    expect_no_warning(built <- ggplot2::ggplot_build(ggplot2::autoplot(report, type)))
    expect_identical(nrow(built$layout$layout), if (type == "effects") 8L else 1L)
  }
  expect_error(validation_report(fit, groups = race), "newdata", class = "beamsieve_input_error")
  expect_error(ggplot2::autoplot(validation_report(fit, births), "forest"), "calibration")
})

test_that("groups take a bare name in the formula loop", {
  score <- function(...) score_candidate_formulas(list(mpg ~ wt), mtcars, metric = "rmse", folds = 3, ...)$score
  expect_identical(score(groups = carb), score(groups = mtcars$carb))
  expect_identical(score(groups = "carb"), score(groups = mtcars$carb))
  folds <- search_formulas(c("wt", "hp"), "mpg", mtcars, groups = carb, outer_folds = 3, n = 3)$folds
  expect_true(all(tapply(folds, mtcars$carb, function(own) length(unique(own))) == 1))
})

test_that("required terms mean what they do in a model formula", {
  fit <- suppressWarnings(beamsieve(mpg ~ factor(cyl) + am, mtcars, required = ~ factor(cyl) * I(am / 10)))
  judge <- lm(mpg ~ factor(cyl) * I(am / 10), mtcars)
  expect_equal(fit$constants$estimate[1:5], unname(coef(judge)[-1]), tolerance = 1e-6)
  expect_equal(unname(fitted(lm(formula(fit), mtcars))), unname(fitted(judge)))
  expect_error(beamsieve(mpg ~ ., mtcars, required = am), "takes text or a formula")
  expect_error(beamsieve(mpg ~ wt, mtcars, required = "am"), "right side of `formula`")
  expect_error(beamsieve(mpg ~ ., mtcars, required = ~ factor(am)), "make that column first")
})

test_that("a computed copy cannot escape a monotone column", {
  expect_error(beamsieve(mpg ~ hp + log(hp), mtcars, monotone = c(hp = -1)), "but not `log\\(hp\\)`")
})
