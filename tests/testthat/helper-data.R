product_data <- function(n = 400, seed = 1) {
  withr::local_seed(seed)
  data <- data.frame(a = runif(n, 1, 6), b = runif(n, 1, 6), c = runif(n, 1, 6))
  data$y <- data$a * data$b + rnorm(n, 0, 0.5)
  data
}

# Every kind of column, with NA in each, and a response that depends on each.
messy_data <- function(n = 800) {
  withr::local_seed(2)
  data <- tibble::tibble(
    `dose (mg/kg)` = runif(n, 1, 6),
    count = sample(1:9, n, TRUE) * 50000L,
    smoker = runif(n) < 0.5,
    code = sample(c("NA", "x"), n, TRUE),
    stage = factor(sample(c("low", "mid", "high"), n, TRUE), c("low", "mid", "high", "unused")),
    seen = as.Date("2021-06-01") + sample(0:900, n, TRUE)
  )
  for (name in names(data)[-1]) data[[name]][sample(n, 60)] <- NA
  zero <- function(x) replace(as.numeric(x), is.na(x), 0)
  data$y <- data[[1]]^2 + zero(data$count / 5e4) + 6 * zero(data$smoker) + 9 * is.na(data$smoker) +
    7 * zero(data$code == "NA") + 8 * zero(data$stage == "high") + zero(data$seen - as.Date("2022-09-01")) / 90 +
    rnorm(n)
  data
}

in_new_process <- function(code, env = character()) {
  script <- withr::local_tempfile(lines = code)
  withr::local_envvar(c(R_TESTS = "", env))
  suppressWarnings(system2(file.path(R.home("bin"), "Rscript"), script, stdout = TRUE, stderr = TRUE))
}

labelled_data <- function(n = 800) {
  data <- product_data(n)
  withr::local_seed(4)
  eta <- data$a * data$b / 6 - 2
  cbind(data[1:3],
    sick = as.numeric(runif(n) < plogis(eta)), count = rpois(n, exp(eta)), w = sample(1:3, n, TRUE),
    time = ceiling(10 * rexp(n, exp(eta))), status = rbinom(n, 1, 0.7), y = data$y
  )
}
