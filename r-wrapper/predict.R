#' Predictions, fitted values and residuals
#'
#' @param object A fit from [beamsieve()] or [load_model()].
#' @param newdata A data frame with the columns that the equation reads. By default, the training rows.
#' @param type `"response"`: the mean, the probability of the second of two classes, or a Cox model's log relative
#'   hazard. `"link"` (or `"lp"`): the value of the equation. For a classifier, `"class"` (its default) or `"prob"`,
#'   a column for each class. For a Cox model, `"risk"`, the relative hazard, `"survival"`, a column for each of
#'   `times`, or `"time"`, the restricted mean survival time.
#'   For residuals: `"response"` (the default), `"deviance"`, `"pearson"` or `"working"`, as for [glm()]; for a Cox
#'   model `"martingale"` (the default), `"deviance"`, `"score"` or `"schoenfeld"`.
#' @param times Times for `type = "survival"`; by default the training data's event times. For `"time"`, the one time
#'   that the mean is restricted to; by default the last of those. Beyond it, curves stay level.
#' @param offset The offset of the new rows, for a loaded model; by default their column `offset` or the log
#'   of `exposure`. A fit with `offset()` computes its own.
#' @param strata The strata of the new rows, for the survival curves of a loaded model. A fit with `strata()` computes
#'   its own.
#' @param interval `"confidence"` for an interval of the mean, or for a measurement `"prediction"`, of a new value. Both
#'   assume that the equation's form is the true one.
#' @param level The level of that interval.
#' @param weights The weights of the new rows, which a prediction interval needs if the fit had weights.
#' @param ... Must be empty.
#' @return A vector or a matrix with a row for each row of the data, `NA` outside a term's domain. With an
#'   `interval`, the columns are `fit`, `lwr` and `upr`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Species ~ ., iris)
#' predict(fit, iris[c(1, 51, 101), ], type = "prob")
#' @export
predict.beamsieve <- function(object, newdata = NULL, type = NULL, times = NULL, offset = NULL, ...,
                              interval = c("none", "confidence", "prediction"), level = 0.95, weights = NULL,
                              strata = NULL) {
  refuse_dots(...)
  interval <- one_of(interval[1], c("none", "confidence", "prediction"))
  if (interval != "none") {
    return(predict_interval(object, newdata, type %||% "response", offset, interval, level, weights))
  }
  types <- c(if (!is.null(object$classes)) "class", "response", "link", if (!is.null(object$classes)) "prob")
  if (is_survival(object)) types <- c(types, "lp", "risk", "survival", "time")
  type <- type %||% types[1]
  if (!rlang::is_string(type, types)) refuse("{.arg type} must be one of {.or {.val {types}}}.")
  check_times(times, type)
  if (is.null(newdata)) check_fit(object, needs_rows = TRUE)
  needs_curves <- type %in% c("survival", "time")
  if (is.null(newdata %||% offset) && !needs_curves) {
    return(shape_prediction(object, object$fitted, type))
  }
  newdata <- plain_data(check_data(newdata %||% object$data, "newdata"))
  blueprint <- current_blueprint(object)
  call <- rlang::current_env()
  found <- ask(
    "predict",
    model = object$model,
    table = pack_table(new_columns(blueprint, newdata, call, "newdata"), nrow(newdata)),
    offset = pack_column(offset %||% total_offset(blueprint, newdata, call), "offset"),
    kind = type, times = if (!is.null(times)) as_doubles(times),
    strata = if (needs_curves) pack_strata(blueprint, newdata, call, strata)
  )
  shape_prediction(object, found, type)
}

predict_interval <- function(fit, newdata, type, offset, interval, level, weights, call = rlang::caller_env()) {
  if (has_several_classes(fit) && !has_several_outputs(fit) && !identical(type, "link")) {
    refuse("For ordered classes, {.arg interval} goes with {.code type = \"link\"}.", call, "type")
  }
  if (!rlang::is_string(type, c("response", "link"))) {
    refuse("{.arg interval} goes with {.arg type} {.val response} or {.val link}.", call, "type")
  }
  if (is.null(newdata)) {
    check_fit(fit, needs_rows = TRUE, call = call)
    weights <- weights %||% weights.beamsieve(fit)
  }
  newdata <- plain_data(check_data(newdata %||% fit$data, "newdata", call))
  blueprint <- current_blueprint(fit)
  if (length(weights) == 1) weights <- rep(weights, nrow(newdata))
  found <- ask(
    "predict_interval",
    model = fit$model, table = pack_table(new_columns(blueprint, newdata, call, "newdata"), nrow(newdata)),
    offset = pack_column(offset %||% total_offset(blueprint, newdata, call), "offset"),
    weights = pack_column(weights, "weights"), kind = interval, level = pack_value(level), call = call
  )[[type]]
  found[is.nan(found)] <- NA
  `colnames<-`(found, c("fit", "lwr", "upr"))
}

check_times <- function(times, type, call = rlang::caller_env()) {
  if (is.null(times)) {
    return()
  }
  if (!type %in% c("survival", "time")) refuse("{.arg times} goes with the type {.val survival} or {.val time}.", call)
  if (!is.numeric(times) || anyNA(times)) refuse("{.arg times} must be numbers, none missing.", call)
  if (type == "time" && length(times) != 1) refuse("{.arg times} must be one number for a mean time.", call)
}

new_columns <- function(blueprint, newdata, call, table = "data") {
  columns <- predictor_columns(blueprint$read, newdata, blueprint$env, call, table)
  # A table with no columns would be matched by position.
  if (length(columns)) columns else list(unused = double(nrow(newdata)))
}

likeliest_class <- function(probabilities, classes) factor(classes[max.col(probabilities, "first")], levels = classes)

shape_prediction <- function(fit, found, type) {
  classes <- fit$classes
  if (is.logical(fit$response)) classes <- toupper(classes)
  values <- found[[switch(type, link = , lp = , risk = "link", survival = , time = type, "response")]]
  values[is.nan(values)] <- NA
  if (type == "class") {
    return(likeliest_class(values, classes))
  }
  if (type == "survival") {
    return(`colnames<-`(values, as.vector(found$times)))
  }
  if (NCOL(values) > 2 || type == "prob") {
    return(`colnames<-`(values, classes))
  }
  if (type == "response" && !is.null(classes)) values <- values[, 2]
  if (type == "risk") exp(as.vector(values)) else as.vector(values)
}

#' @rdname predict.beamsieve
#' @importFrom stats fitted
#' @export
fitted.beamsieve <- function(object, ...) {
  refuse_dots(...)
  predict.beamsieve(object, type = "response")
}

#' @rdname predict.beamsieve
#' @importFrom stats residuals
#' @export
residuals.beamsieve <- function(object, type = NULL, ...) {
  refuse_dots(...)
  check_fit(object, needs_rows = TRUE)
  types <- c("response", "deviance", "pearson", "working", "martingale", "score", "schoenfeld")
  found <- ask("residuals_of", model = object$model, rows = object$rows, kind = if (!is.null(type)) one_of(type, types))
  found[is.nan(found)] <- NA
  if (is.matrix(found)) `colnames<-`(found, object$classes %||% object$terms) else as.vector(found)
}
