# Times every public function on a small and a large table of mixed columns. `functions.py` is the same from Python.
#
#   Rscript benchmarks/functions.R

library(beamsieve)
library(survival)

# The best of three runs, or the first if it takes over a second.
seconds <- function(code, env) {
  times <- double()
  while (length(times) < 3 && sum(times) < 1) times <- c(times, system.time(eval(code, env))[["elapsed"]])
  min(times)
}

tasks <- alist(
  `fit a measurement` = beamsieve(y ~ ., data),
  `fit with a required term` = beamsieve(y ~ ., data, required = ~flag),
  `fit a template` = beamsieve(y ~ v0 + v1, data, template = ~ a * v0^b * v1 + c),
  `fit two classes` = beamsieve(y ~ ., labelled),
  `fit a survival time` = beamsieve(Surv(time, status) ~ ., followed),
  predict = list(predict(fit, data), predict(classifier, data, "prob"), augment(fit, newdata = data)),
  intervals = predict(fit, data, interval = "prediction"),
  `survival curves` = predict(cox, data, "survival", times = c(0.5, 1, 2)),
  `mean survival times` = predict(cox, data, "time"),
  `residuals and score` = list(residuals(fit), logLik(cox), glance(fit)),
  `summary and rivals` = list(summary(fit), tidy(fit), equations(fit), select_equation(fit, 1)),
  export = list(latex(fit), to_python(fit), to_r(fit)),
  `save and load` = list(save_model(fit, path), load_model(path)),
  plot = list(ggplot2::autoplot(fit, "effects"), ggplot2::autoplot(fit, "fit")),
  screen_equation = screen_equation(equation(fit), y ~ ., data),
  stability_report = stability_report(fit, progress = FALSE),
  validation_report = validation_report(fit, progress = FALSE),
  `validation_report, survival` = validation_report(cox, progress = FALSE),
  `external validation` = validation_report(classifier, labelled),
  `draw 200 formulas` = sample_candidate_formulas(pool, "y", n = 200, max_size = 5, seed = 1),
  `score them` = score_candidate_formulas(candidates, data),
  `weight features` = calculate_feature_weights(scored),
  search_formulas = search_formulas(pool, "y", data, n = 200, max_size = 5, progress = FALSE)
)

time_tasks <- function(n, p) {
  set.seed(1)
  columns <- as.data.frame(matrix(rlnorm(n * (p - 2), 0, 0.5), n, dimnames = list(NULL, paste0("v", 0:(p - 3)))))
  columns <- cbind(columns, site = sample(letters[1:5], n, TRUE), flag = runif(n) < 0.3)
  signal <- c(scale(columns$v0 * columns$v1 + log(columns$v2) + 0.5 * (columns$site == "b") + 0.5 * columns$flag))
  given <- list2env(list(
    data = cbind(columns, y = signal + rnorm(n, 0, 0.5)), labelled = cbind(columns, y = signal + rlogis(n) > 0),
    followed = cbind(columns, time = rexp(n, exp(signal)), status = runif(n) < 0.7),
    pool = names(columns), path = tempfile()
  ))
  made <- c(
    fit = "fit a measurement", classifier = "fit two classes", cox = "fit a survival time",
    candidates = "draw 200 formulas", scored = "score them"
  )
  for (name in names(made)) given[[name]] <- eval(tasks[[made[[name]]]], given)
  vapply(tasks, seconds, 1, given)
}

print(suppressWarnings(cbind(small = time_tasks(200, 8), large = time_tasks(20000, 30))))
