skip_without_python()

test_that("no method swallows an argument", {
  fit <- beamsieve(Volume ~ ., trees)
  generics <- list(
    print, summary, coef, formula, nobs, tidy, glance, augment, predict, fitted, residuals, model.frame, model.matrix,
    weights, deviance, ggplot2::autoplot, stability_report, update
  )
  for (generic in generics) expect_error(generic(fit, nonsense = 1), "nonsense", class = "beamsieve_input_error")
  expect_error(screen_equation("Girth", Volume ~ ., trees, nonsense = 1), class = "beamsieve_input_error")
  expect_error(update(fit, subset = Girth > 9), "`subset`", class = "beamsieve_input_error")
  expect_error(predict(fit, times = 3), "`times`")
  expect_error(ggplot2::autoplot(fit, "path", data = trees), "`data`")
  expect_error(tidy(beamsieve(Species ~ Sepal.Width, iris), conf.int = TRUE), "several equations")
  expect_equal(predict(fit, offset = rep(1, 31)), fitted(fit) + 1)
  expect_output(print(list(fit), quote = FALSE), "Volume = ")
  expect_output(print(fit, digits = 2), "0.0021*", fixed = TRUE)
})

test_that("tidy exponentiates, at any level", {
  fit <- beamsieve(sick ~ a + b + c, labelled_data(), family = binomial, parsimony_holdout = 0.5)
  plain <- tidy(fit)[2, ]
  ratios <- tidy(fit, exponentiate = TRUE, conf.level = 0.8)[2, ]
  expect_equal(ratios$estimate, exp(plain$estimate))
  width <- (plain$conf.high - plain$conf.low) * qt(0.9, 198) / qt(0.975, 198)
  expect_equal(log(ratios$conf.high / ratios$conf.low), width)
  expect_false("conf.low" %in% names(tidy(fit, conf.int = FALSE)))
})

test_that("augment uses the rows and the scale that it is given", {
  data <- labelled_data()
  fit <- beamsieve(count ~ a + b, data, family = poisson)
  expect_equal(augment(fit, new_data = data[1:3, ], type.predict = "link")$.fitted, log(fitted(fit)[1:3]))
  expect_equal(augment(fit, data = data[1:2], type.residuals = "pearson")$.resid, residuals(fit, "pearson"))
  expect_error(augment(fit, data = data[800:1, ]), "training rows")
})

test_that("residuals, deviance, weights and the model matrix are those of glm and coxph", {
  data <- labelled_data()
  for (family in c("gaussian", "binomial", "poisson")) {
    formula <- reformulate(c("a", "b"), c(gaussian = "y", binomial = "sick", poisson = "count")[family])
    fit <- beamsieve(formula, data, family = family, weights = w, shrinkage = FALSE)
    judge <- glm(formula(fit), family, data, weights = w, epsilon = 1e-12)
    for (type in c("response", "deviance", "pearson", "working")) {
      expect_equal(residuals(fit, type), unname(residuals(judge, type)), tolerance = 1e-6)
    }
    expect_equal(deviance(fit), deviance(judge))
    expect_equal(weights(fit), unname(weights(judge)))
    expect_equal(model.matrix(fit), model.matrix(judge))
  }
  fit <- beamsieve(survival::Surv(time, status) ~ a + b, data)
  judge <- survival::coxph(formula(fit), data)
  expect_equal(residuals(fit, "deviance"), unname(residuals(judge, "deviance")), tolerance = 1e-5)
  expect_error(residuals(fit, "partial"), "`type`", class = "beamsieve_input_error")
})

test_that("model.frame has the searched columns in the rows used, which go by their names", {
  data <- product_data()
  rownames(data) <- paste0("id", 1:400)
  data$y[2:3] <- c(NA, 100 * data$y[3])
  fit <- suppressWarnings(beamsieve(y ~ a + b, data))
  expect_identical(fit$discounted_rows, "id3")
  expect_named(na.action(fit), c("id2", "id3"))
  expect_equal(model.frame(fit), model.frame(y ~ a + b, data[-(2:3), ]), ignore_attr = "terms")
  expect_identical(nobs(suppressWarnings(update(fit, outliers = "keep"))), 399L)
  path <- withr::local_tempfile()
  save_model(fit, path)
  expect_false(any(grepl("id3", readLines(path))))
  rownames(data) <- NULL
  expect_warning(beamsieve(y ~ a + b, data[400:3, ]), "row\\(s\\) 3:")
})

test_that("update searches again among the columns", {
  data <- product_data()
  fit <- beamsieve(y ~ ., data)
  expect_identical(update(fit, . ~ . - b)$selection_report, beamsieve(y ~ a + c, data)$selection_report)
  expect_identical(equation(update(fit, sqrt(abs(.)) ~ .)), equation(beamsieve(sqrt(abs(y)) ~ ., data)))
  expect_error(update(fit, formula(fit)), "These rows chose")
  expect_identical(update(fit, parsimony = NULL)$fdr_scope, "printed equation")
})

test_that("a computed response is printed as written", {
  fit <- beamsieve(log(abs(y)) ~ ., product_data())
  expect_match(equation(fit), "^log\\(abs\\(y\\)\\) = ")
  expect_identical(screen_equation(equation(fit), y ~ ., product_data(seed = 2))$formula, fit$terms)
  path <- withr::local_tempfile()
  save_model(fit, path)
  expect_identical(equation(load_model(path)), equation(fit))
  expect_true(is.name(formula(load_model(path))[[2]]))
})

test_that("a loaded model keeps its offset", {
  data <- transform(labelled_data(), offset = log(w))
  fit <- beamsieve(count ~ a + b + offset(log(w)), data, family = poisson)
  path <- withr::local_tempfile()
  save_model(fit, path)
  loaded <- load_model(path)
  expect_equal(unname(coef(glm(formula(loaded), poisson, data))), unname(coef(fit)), tolerance = 1e-6)
  expect_equal(augment(loaded, data)$.fitted, fitted(fit))
  expect_equal(predict(loaded, data[1:2], offset = data$offset), fitted(fit))
  expect_error(predict(loaded, data[1:2]), "column `offset`")
})

test_that("a computed predictor gives a row the same value alone", {
  data <- product_data()
  for (term in c("I(a - mean(a))", "I(a/max(a + 1))", "scale(a)", "cut(a, quantile(a), include.lowest = TRUE)")) {
    fit <- beamsieve(reformulate(c(term, "b", "offset(c / sd(c))"), "y"), data)
    expect_match(equation(fit), term, fixed = TRUE)
    expect_equal(predict(fit, data[7, ]), fitted(fit)[7])
  }
  filled <- function(x) ifelse(is.na(x), mean(x, na.rm = TRUE), x)
  data$gappy <- replace(data$a, 4, NA)
  for (term in c("rank(a)", "cumsum(a)", "cut(a, 3)", "ave(a, b > 3)", "data$a", "filled(gappy)")) {
    expect_error(beamsieve(reformulate(c(term, "b"), "y"), data), "a row's own columns")
  }
})

test_that("a computed predictor keeps its training units and levels", {
  data <- transform(product_data(), grade = ordered(round(a)), k = round(b), from = as.POSIXct("2020-01-01", "UTC"))
  data$to <- data$from + 86400 * data$c
  data$y <- as.numeric(data$grade) + 3 * (data$k == 4) + 2 * data$c
  fit <- beamsieve(y ~ as.numeric(grade) + factor(k, labels = letters[1:6]) + as.numeric(to - from), data)
  new <- droplevels(data[which(data$k == 4)[1:2], ])
  new$to[2] <- new$from[2] + 6 * 3600
  expect_equal(predict(fit, new), new$y + c(0, 0.5 - 2 * new$c[2]))
  expect_equal(unname(fitted(lm(formula(fit), data))), data$y)
})

test_that("crossed strata, clusters and random effects are refused", {
  data <- cbind(product_data(), id = 1:20)
  for (term in c("survival::cluster(id)", "frailty(id)", "(1 | id)", "a:strata(id)")) {
    expect_error(beamsieve(reformulate(c("a", term), "y"), data), "`groups`", class = "beamsieve_input_error")
  }
  expect_identical(equation(beamsieve(y ~ a + stats::offset(b), data)), equation(beamsieve(y ~ a + offset(b), data)))
})

test_that("no fit is worse than its intercept", {
  for (seed in 0:14) {
    fit <- suppressWarnings(beamsieve(brain ~ body, MASS::mammals, random_state = seed))
    expect_lte(sum(residuals(fit)^2), deviance(lm(brain ~ 1, MASS::mammals)) * (1 + 1e-9))
  }
})

test_that("fits saved by earlier format versions open whole", {
  for (version in 6:1) {
    saved <- readRDS(test_path("fixtures", sprintf("fits-v%d.rds", version)))
    for (family in names(saved$fits)) {
      fit <- saved$fits[[family]]
      expected <- saved$expected[[family]]
      expect_equal(predict(fit, saved$fits$binomial$data[1:3, ], type = "response"), expected$predicted)
      expect_equal(residuals(fit), expected$residuals)
      expect_equal(tidy(fit)[names(expected$tidy)], expected$tidy)
      expect_identical(nrow(model.frame(fit)), glance(fit)$nobs)
    }
  }
  expect_error(tidy(saved$fits$gaussian, conf.level = 0.9), "95% intervals only")
})

test_that("a template gives what nls and lm give", {
  treated <- Puromycin[1:12, ]
  fit <- beamsieve(rate ~ conc, treated, template = rate ~ V * conc / (K + conc), start = c(K = 1))
  judge <- nls(rate ~ V * conc / (K + conc), treated, list(V = 200, K = 0.1))
  found <- as.matrix(tidy(fit)[c("estimate", "std.error")])
  expect_equal(found, coef(summary(judge))[, 1:2], tolerance = 1e-4, ignore_attr = TRUE)
  expect_identical(fit$constants$name, c("V", "K"))
  for (generic in list(coef, vcov, sigma, deviance, df.residual)) {
    expect_equal(generic(fit), generic(judge), tolerance = 1e-4)
  }
  expect_equal(fitted(lm(formula(fit), treated)), fitted(fit), ignore_attr = TRUE)

  line <- beamsieve(dist ~ speed, cars, template = "a + b * speed", weights = 1 / speed)
  judge <- lm(dist ~ speed, cars, weights = 1 / speed)
  expect_equal(confint(line, level = 0.9), confint(judge, level = 0.9), ignore_attr = "dimnames")
  new <- data.frame(speed = c(5, 20))
  for (interval in c("confidence", "prediction")) {
    expect_equal(
      predict(line, new, interval = interval, level = 0.8, weights = 1 / new$speed),
      predict(judge, new, interval = interval, level = 0.8, weights = 1 / new$speed),
      ignore_attr = TRUE
    )
  }
  expect_error(beamsieve(rate ~ conc, Puromycin, template = ~ V * conc + state), "`state`")
})

test_that("each rival is a whole fit, and every picture of a law draws", {
  fit <- beamsieve(rate ~ conc, Puromycin[1:12, ])
  rivals <- front(fit)
  for (i in seq_len(nrow(rivals))) {
    rival <- select_equation(fit, i)
    expect_true(startsWith(equation(rival), rivals$equation[i]))
    expect_equal(fitted(rival), predict(rival, Puromycin[1:12, ]))
    expect_equal(rival$constants$estimate, unname(rivals$constants[[i]]))
  }
  expect_error(select_equation(fit, 0), "`i`", class = "beamsieve_input_error")
  for (type in c("auto", "residuals", "front")) expect_no_warning(ggplot2::ggplot_build(ggplot2::autoplot(fit, type)))
})

test_that("precision sets the digits of the equation and of its LaTeX", {
  fit <- beamsieve(Volume ~ ., trees)
  expect_match(equation(fit, precision = 2), "Volume = 0.0021*", fixed = TRUE)
  expect_match(latex(fit, 2), "= 0.0021 ", fixed = TRUE)
  expect_error(equation(fit, precision = 0), "`precision`", class = "beamsieve_input_error")
})
