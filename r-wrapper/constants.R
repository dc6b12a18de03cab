#' Intervals and covariance of the constants
#'
#' A `required` term has its prespecified estimate: from all the rows, adjusted for the other columns by double
#' selection, and valid although the other terms were searched for. It can differ from [coef()], which gives the
#' equation that predicts. For the other coefficients and the constants inside terms, the results assume that the
#' equation's form is the true one, as `assumes_form` in `fit$constants` says.
#'
#' @param object A fit from [beamsieve()] or [load_model()].
#' @param parm The names or positions of the constants; by default all.
#' @param level The level of the intervals.
#' @param ... Must be empty.
#' @return As for [nls()]. `sigma()` is the residual SD, as a share of the mean if errors are relative.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' confint(beamsieve(rate ~ conc, Puromycin[1:12, ], template = ~ V * conc / (K + conc)))
#' @importFrom stats confint
#' @export
confint.beamsieve <- function(object, parm = TRUE, level = 0.95, ...) {
  refuse_dots(...)
  table <- unpack_table(ask("constants", model = object$model, level = pack_value(level))$table)
  limits <- cbind(table$low, table$high)
  dimnames(limits) <- list(table$name, paste(format(50 * c(1 - level, 1 + level), trim = TRUE), "%"))
  if (is.character(parm) && !all(parm %in% table$name)) refuse("{.arg parm} must be among {.val {table$name}}.")
  limits[parm, , drop = FALSE]
}

#' @rdname confint.beamsieve
#' @importFrom stats vcov
#' @export
vcov.beamsieve <- function(object, ...) {
  refuse_dots(...)
  covariance <- ask("constants", model = object$model, level = 0.95)$covariance
  `dimnames<-`(covariance, rep(list(object$constants$name), 2))
}

#' @rdname confint.beamsieve
#' @importFrom stats df.residual
#' @export
df.residual.beamsieve <- function(object, ...) { # nolint: object_name.
  refuse_dots(...)
  n_cutpoints <- if (has_several_classes(object)) length(object[["nuisance"]]) else 0L
  object$n_used - max(NROW(object[["constants"]]), length(object$coefficients)) - n_cutpoints
}

#' @rdname confint.beamsieve
#' @importFrom stats sigma
#' @export
sigma.beamsieve <- function(object, ...) {
  refuse_dots(...)
  object[["spread"]] %||% sqrt(deviance.beamsieve(object) / df.residual.beamsieve(object))
}
