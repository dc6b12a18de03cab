skip_without_python()

test_that("SPSS's user-missing codes are missing", {
  clean <- product_data()
  clean$a[1:30] <- NA
  clean$y[31:40] <- NA
  coded <- clean
  coded$a <- haven::labelled_spss(replace(clean$a, 1:30, 999), na_values = 999)
  coded$y <- haven::labelled_spss(replace(clean$y, 31:40, -97), na_range = c(-99, -90))
  for (formula in c(y ~ ., y ~ log(a) + b)) {
    fits <- suppressWarnings(lapply(list(clean, coded), beamsieve, formula = formula))
    expect_identical(equation(fits[[2]]), equation(fits[[1]]))
    expect_identical(predict(fits[[2]], coded), fitted(fits[[1]]))
    expect_equal(coef(lm(formula(fits[[2]]), coded)), coef(lm(formula(fits[[1]]), clean)), ignore_attr = TRUE)
  }
  fit <- suppressWarnings(beamsieve(y ~ ., clean))
  expect_equal(eval(parse(text = to_r(fit)))(coded), fitted(fit))
  scores <- suppressWarnings(lapply(list(clean, coded), score_candidate_formulas, candidates = y ~ a))
  expect_identical(scores[[2]]$score, scores[[1]]$score)
})

test_that("value labels are there for a formula to use", {
  data <- product_data()
  data$arm <- haven::labelled(1 + (data$c > 3), c(placebo = 1, drug = 2))
  data$y <- data$a + 3 * (data$c > 3)
  expect_equal(fitted(beamsieve(y ~ a + I(haven::as_factor(arm) == "drug"), data)), data$y)
})

test_that("64-bit integers are numbers, whether or not bit64 is loaded", {
  values <- c(0, 1, -1, 2^31, -2^31, 2^40 + 5, -2^52, NA)
  expect_identical(plain_column(bit64::as.integer64(values)), values)
  data <- transform(product_data(), a = round(a * 1e10))
  wide <- transform(data, a = bit64::as.integer64(a))
  fit <- beamsieve(y ~ ., wide)
  expect_equal(unname(fitted(lm(formula(fit), wide))), eval(parse(text = to_r(fit)))(wide))
  path <- withr::local_tempfile()
  saveRDS(transform(data, a = bit64::as.integer64(a), id = bit64::as.integer64(2)^60 + 0:399 %/% 4), path)
  shown <- in_new_process(sprintf(
    "cat(beamsieve::equation(beamsieve::beamsieve(y ~ ., readRDS(%s), groups = id)), isNamespaceLoaded('bit64'))",
    deparse(path)
  ))
  expect_identical(shown, paste(equation(beamsieve(y ~ ., data, groups = 0:399 %/% 4)), FALSE))
})

test_that("text keeps its spaces and its encoding", {
  data <- product_data()
  data$site <- ifelse(data$c > 3, "caf\u00e9\u00a0", "other")
  data$y <- data$y + 9 * (data$c > 3)
  data$c <- NULL
  fit <- beamsieve(y ~ ., data, required = 'site == "caf\u00e9"', shrinkage = FALSE)
  expect_equal(eval(parse(text = to_r(fit)))(data), fitted(fit))
  expect_equal(unname(fitted(lm(formula(fit), data))), fitted(fit))
  data$site <- iconv(data$site, "UTF-8", "latin1")
  expect_identical(predict(fit, data), fitted(fit))
  Encoding(data$site) <- "UTF-8"
  expect_error(beamsieve(y ~ ., data), "`site` is not valid UTF-8", class = "beamsieve_input_error")
  expect_error(sample_candidate_formulas(data$site[data$site != "other"][1]), "not valid UTF-8")

  data <- transform(product_data(), y = ifelse(y > 12, " >50K", " <=50K"))
  expect_gt(mean(predict(suppressWarnings(beamsieve(y ~ ., data))) == data$y), 0.9)
})

test_that("the exported function, like predict, refuses a number that arrives as a factor", {
  data <- product_data()
  fit <- beamsieve(y ~ ., data)
  data$a <- factor(data$a)
  expect_error(predict(fit, data), "`a` held numbers")
  expect_error(eval(parse(text = to_r(fit)))(data), "`a` held numbers")
})

test_that("a level is found when it arrives as a number or a logical", {
  data <- transform(product_data(), dose = ifelse(c > 3, 1e5, 3), on = b > 3)
  data$y <- data$a + 5 * (data$c > 3) + 5 * data$on
  fit <- beamsieve(y ~ a + dose + on, transform(data, dose = factor(dose), on = factor(on)))
  expect_equal(predict(fit, data), data$y)
  expect_equal(eval(parse(text = to_r(fit)))(data), data$y)
})

test_that("tables of only factors, and far dates, give no stray warning or error", {
  expect_no_warning(beamsieve(y ~ size, transform(product_data(), size = cut(a, 3))))
  data <- transform(product_data(), end = as.Date(ifelse(c > 3, "9999-12-31", "2020-01-01")))
  data$y <- data$y + 9 * (data$c > 3)
  expect_match(equation(beamsieve(y ~ . - c, data)), "days(end", fixed = TRUE)
})

test_that("scores see units, ordered factors and a level NA", {
  data <- transform(product_data(),
    stay = as.difftime(c * 9, units = "hours"), grade = ordered(round(b)), kept = addNA(factor(ifelse(c > 3, "u", NA)))
  )
  data$scaled <- scale(data$a)
  data$unread <- 1i
  formulas <- c(y ~ scaled, y ~ I(stay > 24), y ~ a:c + a:grade, y ~ kept)
  expect_equal(score_candidate_formulas(formulas, data)$score, sapply(formulas, function(f) AIC(lm(f, data))))
  found <- suppressWarnings(search_formulas("rank(a)", "y", data, n = 1, scorer = function(formula, data) 1))
  expect_output(print(found), "have no score.*rank\\(\\)")
})
