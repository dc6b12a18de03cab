# The package from R, beside plain R loops and beside the same fit from Python.
#
#   Rscript benchmarks/from_r.R

library(beamsieve)
library(survival)

best_time <- function(code, times = 3) {
  code <- substitute(code)
  env <- parent.frame()
  min(replicate(times, system.time(eval(code, env))[["elapsed"]]))
}
report <- function(name, ours, theirs, label) {
  cat(sprintf("%-28s %7.3f s; %s %7.3f s (ratio %.2f)\n", name, ours, label, theirs, theirs / ours))
}

pool <- paste0("v", 1:100)
in_base_r <- function(n) {
  seen <- new.env()
  terms <- formulas <- vector("list", n)
  found <- 0
  while (found < n) {
    picked <- pool[sample.int(100, sample.int(10, 1))]
    key <- paste(sort(picked), collapse = "+")
    if (is.null(seen[[key]])) {
      seen[[key]] <- TRUE
      found <- found + 1
      terms[[found]] <- picked
      formulas[[found]] <- reformulate(picked, "y")
    }
  }
  shares <- (seq_len(n) - 1) / sum(seq_len(n) - 1)
  read <- lapply(formulas, function(formula) all.vars(formula[[3]]))
  sort(tapply(rep(shares, lengths(read)), unlist(read), sum), decreasing = TRUE)
}
draw_and_weigh <- function(n) {
  calculate_feature_weights(sample_candidate_formulas(pool, "y", n = n, max_size = 10, seed = 1), seq_len(n))
}
for (n in c(1e4, 1e5)) {
  report(sprintf("draw and weigh %d", n), best_time(draw_and_weigh(n)), best_time(in_base_r(n), 1), "base R")
}

set.seed(1)
data <- as.data.frame(matrix(rnorm(2000 * 30), 2000, dimnames = list(NULL, pool[1:30])))
data <- transform(
  data,
  y = v1 + rnorm(2000), sick = rbinom(2000, 1, plogis(v1)), time = rexp(2000, exp(v1)), status = rbinom(2000, 1, 0.7)
)
fitters <- list(y = lm, sick = function(formula, data) glm(formula, binomial, data), "Surv(time, status)" = coxph)
for (family in 1:3) {
  candidates <- sample_candidate_formulas(pool[1:30], names(fitters)[family], n = 1000, max_size = 10, seed = 1)
  name <- c("gaussian", "binomial", "cox")[family]
  ours <- best_time(scored <- score_candidate_formulas(candidates, data, name))
  theirs <- best_time(judged <- vapply(candidates$formula, function(f) AIC(fitters[[family]](f, data)), 1), 1)
  stopifnot(all.equal(scored$score, judged))
  report(paste(name, "AIC of 1,000"), ours, theirs, "R loop")
}

reticulate::py_run_string("
import timeit
import numpy as np
from beamsieve import BeamFeatRegressor

def fit_time(X, y):
    X, y = np.array(X), np.array(y)
    return min(timeit.repeat(lambda: BeamFeatRegressor().fit(X, y), number=1, repeat=5))
")
for (shape in list(c(500, 12), c(5000, 30), c(500, 1000), c(1e5, 20))) {
  columns <- matrix(runif(prod(shape), 1, 5), shape[1])
  y <- columns[, 1] * columns[, 2] / columns[, 3] + 3 * sqrt(columns[, 4]) + rnorm(shape[1])
  table <- data.frame(columns, y)
  from_python <- reticulate::py$fit_time(columns, as.array(y))
  report(sprintf("fit %d x %d", shape[1], shape[2]), best_time(beamsieve(y ~ ., table), 5), from_python, "Python")
}
