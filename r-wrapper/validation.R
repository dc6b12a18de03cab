#' Validate a fit
#'
#' Repeats the whole fit, search included, in each fold of a repeated cross-validation, by group if the fit has groups.
#' With `newdata`, it scores the fit as it is on those rows instead.
#'
#' A short equation sets weak effects to 0 and shrinks others. So each refit's terms are joined by the plain columns and
#' by any bend that the rows hint at, and the `estimate` of an effect comes from those models. What the printed
#' equation says is beside it, as `in_equation`.
#'
#' @param fit A fit from [beamsieve()] or, with `newdata`, from [load_model()].
#' @param newdata External rows, with the response.
#' @param n_folds,n_repeats The number of folds, and of times that the rows or groups are dealt into them.
#' @param horizon The times at which to calibrate a survival model; by default the median time of the events.
#' @param level The level of the intervals.
#' @param weights,groups Those of `newdata`, given as in [beamsieve()].
#' @param strata The strata of `newdata`, for a loaded model.
#' @inheritParams stability_report
#' @return A list, with [autoplot()][autoplot.beamsieve] methods.
#'   * `scores`: each `metric` with its `estimate`, `low` and `high`, beside those of a plain `linear` model on the same
#'     folds.
#'   * `effects`: for each `column` and `contrast` (its quartiles, or two levels), the `estimate` on its `scale` with
#'     `low` and `high`, the effect `in_equation`, and the `frequency` with which the refits read the column.
#'   * `curves`: the same at each `value` or `level`, against the median or the first level.
#'   * `calibration`: in groups of like predictions, the `predicted` and the `observed`, with `low` and `high`.
#'
#'   With `newdata` there are only `scores` and `calibration`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' validation_report(beamsieve(mpg ~ ., mtcars), n_repeats = 2)
#' @export
validation_report <- function(fit, newdata = NULL, ..., n_folds = 5, n_repeats = 10, horizon = NULL, level = 0.95,
                              weights = NULL, groups = NULL, strata = NULL, n_jobs = 1, progress = NULL) {
  refuse_dots(...)
  check_fit(fit, needs_rows = is.null(newdata))
  rows <- fit$rows
  call <- rlang::current_env()
  extras <- rlang::enquos(weights = weights, groups = groups, strata = strata)
  if (!is.null(newdata)) {
    newdata <- check_data(newdata, "newdata")
    rows <- c(
      new_rows(fit, plain_data(newdata), call, "newdata", read_extra(extras$strata, "strata", newdata, call)$value),
      read_extras(extras$weights, extras$groups, newdata, call)$packed
    )
  } else if (length(given <- names(Filter(Negate(rlang::quo_is_null), extras)))) {
    refuse("{.arg {given}} go{?es/} with {.arg newdata}. Refits use those of the fit.", argument = given[1])
  }
  plain <- list(n_folds = n_folds, n_repeats = n_repeats, horizon = horizon, level = level, n_jobs = n_jobs)
  found <- rlang::inject(ask(
    "validation",
    model = fit$model, rows = rows, is_external = !is.null(newdata), progress = pack_value(progress),
    !!!lapply(plain, pack_value)
  ))
  structure(c(lapply(found$tables, unpack_table), found[c("headline", "pictures")]), class = "beamsieve_validation")
}

#' @export
print.beamsieve_validation <- function(x, digits = 3, ...) {
  refuse_print_dots(...)
  writeLines(x$headline)
  for (table in Filter(Negate(is.null), x[c("scores", "effects")])) {
    writeLines("")
    print(as.data.frame(table[setdiff(names(table), c("from", "to"))]), digits = digits, row.names = FALSE)
  }
  invisible(x)
}
