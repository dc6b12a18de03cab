#' Plot a fit, a validation, feature weights or stability
#'
#' Methods for [ggplot2::autoplot()].
#'
#' @param object A result of [beamsieve()], [validation_report()], [calculate_feature_weights()], [search_formulas()] or
#'   [stability_report()].
#' @param type For a fit: the `"curve"` over the data with its band, the `"residuals"`, the `"front"` of rival
#'   equations, each column's curve of `"effects"`, the forward `"path"` of fit against equation size, or the `"fit"` of
#'   observed against predicted. `"auto"` is the curve for an equation in one or two columns, and otherwise the effects.
#'   For a validation: the `"effects"` with bands that include the search, their `"forest"` plot, or `"calibration"`.
#' @param data Rows for `"curve"`, `"residuals"`, `"effects"` or `"fit"`; by default the training rows.
#' @param horizon For `"fit"` of a survival model, the times at which to compare; by default the median time of the
#'   events.
#' @param ... Must be empty.
#' @return A ggplot.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON")) && requireNamespace("ggplot2", quietly = TRUE)
#' ggplot2::autoplot(beamsieve(Volume ~ ., trees), type = "fit")
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve <- function(object, # nolint: object_name.
                               type = c("auto", "curve", "residuals", "front", "effects", "path", "fit"),
                               data = NULL, ..., horizon = NULL) {
  refuse_dots(...)
  type <- rlang::arg_match(type)
  shows_rows <- !type %in% c("front", "path")
  if (!shows_rows && !is.null(data)) refuse("{.arg data} does not go with {.code type = \"{type}\"}.")
  rows <- NULL
  if (shows_rows) {
    check_fit(object, needs_rows = is.null(data) && type %in% c("residuals", "fit"))
    rows <- if (is.null(data)) object$rows else new_rows(object, plain_data(check_data(data)), rlang::current_env())
  }
  picture <- ask("picture", kind = type, model = object$model, rows = rows, horizon = pack_value(horizon))
  draw(picture)
}

#' @rdname autoplot.beamsieve
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve_validation <- function(object, type = NULL, ...) { # nolint: object_name.
  if ("horizon" %in% ...names()) refuse("Give {.arg horizon} to {.fn validation_report}, which takes several.")
  refuse_dots(...)
  types <- names(object$pictures)
  if (!length(types)) refuse("There is nothing to plot: no row has a baseline hazard from other rows.")
  type <- type %||% types[1]
  if (!rlang::is_string(type, types)) refuse("For this report, {.arg type} must be {.or {.val {types}}}.")
  draw(object$pictures[[type]])
}

#' @rdname autoplot.beamsieve
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve_weights <- function(object, ...) { # nolint: object_name.
  refuse_dots(...)
  picture <- ask("picture", kind = "weights", table = pack_table(object))
  draw(picture)
}

#' @rdname autoplot.beamsieve
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve_search <- function(object, ...) { # nolint: object_name.
  autoplot.beamsieve_weights(object$weights, ...)
}

#' @rdname autoplot.beamsieve
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve_stability <- function(object, ...) { # nolint: object_name.
  refuse_dots(...)
  picture <- ask("picture", kind = "stability", table = pack_table(object$terms))
  draw(picture)
}
