skip_without_python()
for (package in c("parsnip", "workflows", "tune", "rsample", "recipes", "prodlim")) skip_if_not_installed(package)

engine <- function(model, ...) parsnip::set_engine(model, "beamsieve", ...)
folds_of <- function(data) withr::with_seed(1, rsample::vfold_cv(data, 3))

test_that("a parsnip fit is the direct fit, with factors and gaps as they are", {
  data <- messy_data(300)
  fit <- parsnip::fit(engine(parsnip::linear_reg(penalty = 2), target_fdr = 0.05), y ~ ., data)
  direct <- beamsieve(y ~ ., data, parsimony_penalty = 2, target_fdr = 0.05)
  expect_identical(equation(parsnip::extract_fit_engine(fit)), equation(direct))
  expect_identical(tidy(fit), tidy(direct))
  expect_equal(predict(fit, data)$.pred, predict(direct, data))
  limits <- predict(direct, data[1, ], interval = "prediction", level = 0.8)
  expect_equal(unlist(predict(fit, data[1, ], "pred_int", level = 0.8)), limits[1, 2:3], ignore_attr = TRUE)
  expect_error(predict(fit, data, "conf_int", std_error = TRUE), "std_error", class = "beamsieve_input_error")
  expect_equal(predict(parsnip::fit_xy(engine(parsnip::linear_reg()), data[1:6], data$y), data)$.pred,
    predict(beamsieve(y ~ ., data), data)
  )
})

test_that("counts, classes and survival times are predicted in parsnip's forms", {
  data <- labelled_data(300)
  counts <- parsnip::fit(engine(parsnip::poisson_reg()), count ~ a + b + c, data)
  expect_equal(predict(counts, data)$.pred, fitted(beamsieve(count ~ a + b + c, data, family = "poisson")))

  flowers <- parsnip::fit(engine(parsnip::multinom_reg()), Species ~ ., iris[51:150, ])
  chances <- predict(flowers, iris[c(51, 150), ], "prob")
  expect_named(chances, paste0(".pred_", levels(iris$Species)))
  expect_equal(rowSums(chances[2:3]), c(1, 1))
  expect_identical(predict(flowers, iris[c(51, 101), ])$.pred_class, iris$Species[c(51, 101)])

  formula <- survival::Surv(time, status) ~ a + b + c
  times <- parsnip::fit(engine(parsnip::proportional_hazards()), formula, data)
  direct <- beamsieve(formula, data)
  curve <- predict(times, data[1:2, ], "survival", eval_time = c(10, 1 / 3))$.pred[[2]]
  expect_identical(curve$.eval_time, c(10, 1 / 3))
  expect_equal(curve$.pred_survival, unname(predict(direct, data[1:2, ], "survival", c(10, 1 / 3))[2, ]))
  expect_equal(predict(times, data, "linear_pred")$.pred_linear_pred, -fitted(direct))
  expect_equal(predict(times, data, "linear_pred", increasing = FALSE)$.pred_linear_pred, fitted(direct))
  curve <- predict(direct, data[1, ], "survival")
  steps <- stepfun(as.numeric(colnames(curve)), c(1, curve))
  expect_equal(predict(times, data[1, ])$.pred_time, sum(steps(seq_len(max(knots(steps))) - 0.5)))
})

test_that("case weights and groups reach the fit", {
  data <- transform(product_data(200), weights = 1:200 %% 7 + 1, id = 1:200 %/% 4)
  given <- rep(1:2, 100)
  model <- engine(parsnip::linear_reg(), groups = id)
  fit <- parsnip::fit(model, y ~ ., data, case_weights = parsnip::importance_weights(given))
  expect_identical(coef(fit$fit), coef(beamsieve(y ~ ., data, weights = given, groups = "id")))
  expect_identical(coef(update(fit$fit, parsimony_penalty = 1)), coef(fit$fit))
})

test_that("frequency weights count cases, and an argument that means nothing here is refused", {
  cells <- as.data.frame(UCBAdmissions)
  counts <- parsnip::frequency_weights(cells$Freq)
  fit <- parsnip::fit(engine(parsnip::logistic_reg()), Admit ~ Gender + Dept, cells, case_weights = counts)
  expect_identical(coef(fit$fit), coef(beamsieve(Admit ~ Gender + Dept, cells[rep(1:24, cells$Freq), ])))
  expect_error(parsnip::fit(engine(parsnip::linear_reg(mixture = 0)), Volume ~ ., trees), "mixture")
})

test_that("fit_resamples repeats the whole fit in each fold", {
  data <- transform(labelled_data(300), sick = factor(sick))[c("a", "b", "c", "sick")]
  folds <- folds_of(data)
  flow <- workflows::workflow(recipes::recipe(sick ~ ., data), engine(parsnip::logistic_reg()))
  found <- tune::fit_resamples(flow, folds, control = tune::control_resamples(save_pred = TRUE))
  first <- folds$splits[[1]]
  direct <- predict(beamsieve(sick ~ ., rsample::analysis(first)), rsample::assessment(first), "response")
  expect_equal(found$.predictions[[1]]$.pred_1, direct)
})

test_that("tune_grid tunes the penalty and the engine's options", {
  data <- product_data(150)
  flow <- workflows::workflow(y ~ ., engine(parsnip::linear_reg(penalty = tune::tune())))
  tried <- withr::with_seed(1, tune::collect_metrics(tune::tune_grid(flow, folds_of(data), grid = 3)))
  expect_true(all(tried$penalty >= 0.25 & tried$penalty <= 4))

  flow <- workflows::workflow(y ~ ., engine(parsnip::linear_reg(), max_inputs = tune::tune()))
  found <- tune::tune_grid(flow, folds_of(data), grid = data.frame(max_inputs = 1:2))
  best <- parsnip::fit(tune::finalize_workflow(flow, tune::select_best(found, metric = "rmse")), data)
  expect_identical(parsnip::extract_fit_engine(best)$terms, "(a * b)")
})

test_that("the engine is there whichever package is loaded first, and beamsieve does not load parsnip", {
  count <- "cat(sum(parsnip::show_engines('linear_reg')$engine == 'beamsieve'))"
  expect_identical(in_new_process(c("library(beamsieve); cat(isNamespaceLoaded('parsnip'))", count)), "FALSE1")
  expect_identical(in_new_process(c("library(parsnip); library(beamsieve)", count)), "1")
})

test_that("strata and clusters in a workflow do not become predictors", {
  data <- transform(survival::veteran, outcome = survival::Surv(time, status), id = seq_along(time) %/% 2)
  model <- engine(parsnip::proportional_hazards())
  strata <- survival::strata
  for (term in c("survival::strata(trt)", "survival::cluster(id)", "survival::frailty(id)", "(1 | id)")) {
    flow <- workflows::workflow(stats::reformulate(c("karno", term), "outcome"), model)
    expect_error(parsnip::fit(flow, data), "a predictor", class = "beamsieve_input_error")
  }
  flow <- workflows::add_variables(workflows::workflow(), outcome, c(karno, trt))
  flow <- workflows::add_model(flow, model, formula = outcome ~ karno + strata(trt))
  direct <- beamsieve(outcome ~ karno + strata(trt), data)
  expect_identical(predict(parsnip::fit(flow, data), data)$.pred_time, predict(direct, data, "time"))
})
