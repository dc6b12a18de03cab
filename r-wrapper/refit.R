#' Refit a model, or get the rows and columns behind it
#'
#' `update()` runs the search again. In its formula `.` stands for the response and the columns that were searched,
#' not for the terms that were found. `model.frame()` has those columns. `terms()` and `model.matrix()` have the
#' found terms, as [formula.beamsieve()] does.
#'
#' @param object,formula,x A fit from [beamsieve()].
#' @param formula. Changes to the formula, such as `. ~ . - age`.
#' @param evaluate `FALSE` returns the call without fitting.
#' @param data Other rows; by default the training rows that the final fit used.
#' @param use.fallback Has no effect, since the number of rows is always known.
#' @param ... For `update()`, arguments of [beamsieve()] to change; `NULL` is passed on as the option's value.
#'   Otherwise must be empty.
#' @return As for [lm()] with [na.exclude()]: `weights()` and [residuals()] have a value for each row of the data,
#'   and `na.action()` gives the rows that the fit left out. As for `coxph()`, `nobs()` of a survival model counts
#'   events. `logLik()` is at the printed coefficients, and its degrees of freedom make no allowance for the search.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Volume ~ ., trees)
#' update(fit, . ~ . - Height)
#' head(model.frame(fit))
#' @importFrom stats update
#' @export
update.beamsieve <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name.
  check_fit(object, needs_rows = TRUE)
  call <- object$call
  if (!missing(formula.)) call$formula <- stats::update(searched_formula(object$blueprint), formula.)
  changes <- match.call(expand.dots = FALSE)$...
  if (length(changes) && !rlang::is_named(changes)) refuse("Every change in {.arg ...} needs a name.")
  if (!missing(formula.) && is.null(changes$data)) refuse_found_terms(object, call$formula)
  call <- as.call(c(as.list(call)[!names(call) %in% names(changes)], changes))
  if (evaluate) eval(call, parent.frame()) else call
}

refuse_found_terms <- function(fit, formula, call = rlang::caller_env()) {
  found <- vapply(Filter(is.call, as.list(str2expression(fit$r_terms))), deparse1, "")
  reused <- setdiff(intersect(found, labels(stats::terms(formula))), names(fit$blueprint$predictors))
  if (length(reused)) {
    refuse("These rows chose {.code {reused}}, so they cannot test it. Give other {.arg data}.", call, "formula.")
  }
}

searched_formula <- function(blueprint) {
  formula_of(blueprint, blueprint$written %||% right_side(blueprint))
}

used_rows <- function(fit, call = rlang::caller_env()) {
  check_fit(fit, needs_rows = TRUE, call = call)
  as.vector(ask("used_rows", model = fit$model, rows = fit$rows, call = call))
}

frame_of <- function(fit, formula, data, call = rlang::caller_env()) {
  if (!is.null(data)) {
    return(stats::model.frame(formula, plain_data(check_data(data, call = call)), na.action = stats::na.pass))
  }
  rows <- used_rows(fit, call)
  frame <- stats::model.frame(formula, fit$data, na.action = stats::na.pass)
  frame$`(weights)` <- weights.beamsieve(fit)
  frame[rows, , drop = FALSE]
}

#' @rdname update.beamsieve
#' @importFrom stats model.frame
#' @export
model.frame.beamsieve <- function(formula, data = NULL, ...) {
  refuse_dots(...)
  blueprint <- formula$blueprint
  terms <- stats::terms(searched_formula(blueprint))
  # As makepredictcall() would: other rows get the training rows' summaries.
  replayed <- formula_of(blueprint, right_side(blueprint))
  attr(terms, "predvars") <- attr(stats::terms(replayed), "variables")
  frame_of(formula, terms, data)
}

#' @rdname update.beamsieve
#' @importFrom stats terms
#' @export
terms.beamsieve <- function(x, ...) stats::terms(formula.beamsieve(x), ...)

#' @rdname update.beamsieve
#' @importFrom stats model.matrix
#' @export
model.matrix.beamsieve <- function(object, data = NULL, ...) {
  refuse_dots(...)
  object$blueprint$strata <- NULL
  terms <- stats::delete.response(stats::terms(object))
  matrix <- stats::model.matrix(terms, frame_of(object, terms, data))
  if (has_several_outputs(object) || "(Intercept)" %in% names(object$coefficients)) {
    return(matrix)
  }
  matrix[, colnames(matrix) != "(Intercept)", drop = FALSE]
}

#' @rdname update.beamsieve
#' @importFrom stats na.action
#' @export
na.action.beamsieve <- function(object, ...) { # nolint: object_name.
  refuse_dots(...)
  left_out <- setdiff(seq_len(NROW(object$data)), used_rows(object))
  if (length(left_out)) structure(left_out, names = rownames(object$data)[left_out], class = "exclude")
}

#' @rdname update.beamsieve
#' @importFrom stats weights
#' @export
weights.beamsieve <- function(object, ...) {
  refuse_dots(...)
  check_fit(object, needs_rows = TRUE)
  as.vector(object$rows$sample_weight$values)
}

#' @rdname update.beamsieve
#' @importFrom stats deviance
#' @export
deviance.beamsieve <- function(object, ...) {
  refuse_dots(...)
  if (is_survival(object)) refuse("A survival model has no deviance.", argument = "object")
  sum(residuals(object, "deviance")[used_rows(object)]^2)
}

#' @rdname update.beamsieve
#' @importFrom stats nobs
#' @export
nobs.beamsieve <- function(object, use.fallback = FALSE, ...) { # nolint: object_name.
  refuse_dots(...)
  if (is_survival(object)) object[["likelihood"]]$n_observations %||% object$n_used else object$n_used
}

#' @rdname update.beamsieve
#' @importFrom stats logLik
#' @export
logLik.beamsieve <- function(object, ...) { # nolint: object_name.
  refuse_dots(...)
  found <- object[["likelihood"]]
  if (is.null(found)) refuse("This fit was saved before its likelihood was kept, so refit it.", argument = "object")
  value <- if (is.nan(found$log_likelihood)) NA_real_ else found$log_likelihood
  structure(value, df = found$n_parameters, nobs = found$n_observations, class = "logLik")
}
