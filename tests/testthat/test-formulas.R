skip_without_python()

pool <- c("wt", "hp", "qsec", "log(disp)", "factor(cyl)")

test_that("without a seed the draws are R's own, and the stream advances", {
  withr::local_seed(5)
  drawn <- sample_candidate_formulas(pool, n = 300, unique = FALSE, weights = c(2, 1, 1, 2, 1))
  after <- runif(1)
  set.seed(5)
  expected <- replicate(300, simplify = FALSE, {
    size <- sample.int(5, 1)
    pool[sample.int(5, size, prob = c(2, 1, 1, 2, 1))]
  })
  expect_identical(drawn$terms, expected)
  expect_identical(after, runif(1))
})

test_that("a seed leaves the stream alone, and other generators still govern", {
  withr::local_seed(5)
  before <- .Random.seed
  sample_candidate_formulas(pool, n = 3, seed = 1)
  expect_identical(.Random.seed, before)
  draw <- function() withr::with_seed(1, sample_candidate_formulas(pool, n = 3)$terms, .rng_kind = "L'Ecuyer-CMRG")
  expect_identical(draw(), draw())
})

test_that("candidates are real formulas with integer counts", {
  env <- new.env()
  drawn <- sample_candidate_formulas(pool, "mpg", required = "am", n = 4, seed = 1, env = env)
  expect_identical(drawn$id, 1:4)
  expect_identical(drawn$n_terms, lengths(drawn$terms))
  expect_identical(drawn$formula[[2]], reformulate(drawn$terms[[2]], "mpg", env = env))
  expect_s3_class(lm(drawn$formula[[2]], mtcars), "lm")
  expect_warning(none <- sample_candidate_formulas("a", weights = 0), class = "beamsieve_sampling_warning")
  expect_identical(nrow(none), 0L)
  data <- data.frame(a = c(1L, NA), b = 1:2)
  expect_message(drawn <- sample_candidate_formulas(c("a", "b"), n = 1, data = data), "`a`")
  expect_identical(attr(drawn, "degenerate"), "a")
})

test_that("weights take formulas or terms, and feed back", {
  weights <- calculate_feature_weights(list(y ~ wt * `h p`, c("wt", "log(qsec)"), ~qsec), c(3, 2, 1))
  expect_identical(weights$feature, c("wt", "h p", "qsec"))
  expect_equal(weights$weight, c(1, 2 / 3, 1 / 3))
  expect_identical(weights$n_formulas, c(2L, 1L, 2L))
  draw <- function(weights) sample_candidate_formulas(c("wt", "`h p`", "log(qsec)"), n = 4, weights = weights, seed = 1)
  expect_identical(draw(weights)$terms, draw(c(3, 2, 1))$terms)
  expect_identical(draw(c(wt = 3, "log(qsec)" = 1))$terms, draw(c(3, 2, 1))$terms)
})

test_that("each bad argument is named", {
  bad <- list(
    predictors = c("a", NA), response = c("y", "z"), required = 1, n = NA, min_size = -1, max_size = "3",
    weights = c(1, NA), exclude = list("z"), hierarchy = NA, unique = "no", seed = 1.5, env = 1, data = 1
  )
  for (name in names(bad)) {
    arguments <- utils::modifyList(list(predictors = c("a", "b"), n = 1), bad[name])
    expect_error(do.call(sample_candidate_formulas, arguments), name, class = "beamsieve_input_error")
  }
  bad <- list(candidates = 1, scores = "a", method = "x", higher_is_better = NA, level = 1, normalize = "z")
  for (name in names(bad)) {
    arguments <- utils::modifyList(list(candidates = "a", scores = 1), bad[name])
    expect_error(do.call(calculate_feature_weights, arguments), name, class = "beamsieve_input_error")
  }
})

test_that("scores agree with lm, also through an R scorer", {
  drawn <- sample_candidate_formulas(pool, "mpg", n = 8, seed = 1)
  expected <- vapply(drawn$formula, function(formula) AIC(lm(formula, mtcars)), 1)
  scored <- score_candidate_formulas(drawn, mtcars)
  expect_equal(scored$score, expected)
  expect_equal(calculate_feature_weights(scored), calculate_feature_weights(drawn, -expected))

  scorer <- function(formula, data) if (identical(formula[[3]], quote(wt))) stop("no luck") else AIC(lm(formula, data))
  expect_warning(own <- score_candidate_formulas(list(mpg ~ wt, mpg ~ hp), mtcars, scorer = scorer), "no luck")
  expect_equal(own$score, c(NA, AIC(lm(mpg ~ hp, mtcars))))
})

test_that("the nested search takes an R scorer", {
  scorer <- function(formula, train, test) sqrt(mean((test$mpg - predict(lm(formula, train), test))^2))
  own <- search_formulas(pool[1:4], "mpg", mtcars, n = 4, metric = "rmse", scorer = scorer)
  built_in <- search_formulas(pool[1:4], "mpg", mtcars, n = 4, metric = "rmse")
  expect_equal(own$outer$baseline, built_in$outer$baseline)
  expect_lt(mean(own$outer$score), mean(own$outer$baseline))
  expect_output(print(built_in), "Outer-fold rmse")
})
