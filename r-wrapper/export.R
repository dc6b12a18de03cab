#' Save, load and export a model
#'
#' `save_model()` writes versioned JSON, atomically, with no rows, row names or values of columns that the
#' equation does not read. `load_model()` reads a file saved from either language,
#' and runs no code from it. `to_r()` and `to_python()` give the source of a standalone function of a
#' data frame, and `latex()` the equation as LaTeX mathematics.
#'
#' A predictor that the formula computed, such as `log(dose)`, is a column of that name in all of these.
#'
#' @param fit A fit from [beamsieve()] or `load_model()`.
#' @param path A file name.
#' @param precision Significant digits of the coefficients. By default, enough to reproduce [predict()].
#' @param name The name of the function.
#' @return `save_model()` returns `fit` invisibly, `load_model()` a `beamsieve` object, and the others a string.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Volume ~ ., trees)
#' path <- tempfile(fileext = ".json")
#' save_model(fit, path)
#' load_model(path)
#' to_r(fit)
#' @export
save_model <- function(fit, path) {
  check_fit(fit)
  path <- check_path(path)
  ask("save", model = fit$model, path = path)
  invisible(fit)
}

#' @rdname save_model
#' @export
load_model <- function(path) {
  path <- check_path(path)
  reply <- ask("load", path = path)
  new_beamsieve(reply)
}

check_path <- function(path, call = rlang::caller_env()) {
  if (!rlang::is_string(path)) refuse("{.arg path} must be one file name.", call)
  as_utf8(path.expand(path), "`path`", call)
}

#' @rdname save_model
#' @export
to_r <- function(fit, name = "predict_equation") {
  check_fit(fit)
  as_lines(ask("render", model = fit$model, what = "r", argument = pack_value(name)))
}

#' @rdname save_model
#' @export
to_python <- function(fit, name = "predict") {
  check_fit(fit)
  as_lines(ask("render", model = fit$model, what = "python", argument = pack_value(name)))
}

#' @rdname save_model
#' @export
latex <- function(fit, precision = NULL) {
  check_fit(fit)
  as_lines(ask("render", model = fit$model, what = "latex", argument = pack_value(precision)))
}

#' @exportS3Method knitr::knit_print
knit_print.beamsieve <- function(x, ...) { # nolint: object_name_linter.
  knitr::asis_output(paste0("$$", latex(x), "$$"))
}
