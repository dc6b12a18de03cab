#' Intervals and covariance of the constants
#'
#' These cover the coefficients and the constants inside the terms, and assume that the equation's form is the true one.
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
  object$n_used - max(NROW(object[["constants"]]), length(object$coefficients))
}

#' @rdname confint.beamsieve
#' @importFrom stats sigma
#' @export
sigma.beamsieve <- function(object, ...) {
  refuse_dots(...)
  object[["spread"]] %||% sqrt(deviance.beamsieve(object) / df.residual.beamsieve(object))
}
