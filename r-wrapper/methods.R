#' Read a fit
#'
#' `equation()` gives the equation with enough digits to reproduce [predict()], and `equations()` the forward
#' path with the fitted equation marked. `summary()` adds q-values, constants with intervals, and what is and is not
#' certified. `formula()` gives the terms as a formula that [lm()], [glm()] or `coxph()` can refit.
#'
#' @param fit,x,object A fit from [beamsieve()] or [load_model()].
#' @param max_terms Most terms to show. The model is not changed.
#' @param precision,digits Significant digits of the coefficients. By default, enough to reproduce [predict()].
#' @param complete,env As for the generics. No coefficient is aliased, and a fit keeps its formula's environment.
#' @param ... Must be empty.
#' @return `equation()` returns a string and `equations()` a string that prints as lines. `summary()` returns a list
#'   of `equation`, `table` and `statement`. `coef()` returns a named vector, or for three or more classes a matrix.
#'   For a template it has the constants, as for [nls()].
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Volume ~ ., trees)
#' equation(fit)
#' summary(fit)
#' lm(formula(fit), trees)
#' @export
equation <- function(fit, max_terms = NULL, precision = NULL) {
  check_fit(fit)
  if (is.null(max_terms %||% precision)) {
    return(fit$equation)
  }
  shown <- list(max_terms = pack_value(max_terms), precision = pack_value(precision))
  ask("render", model = fit$model, what = "equation", argument = shown)
}

#' @rdname equation
#' @export
equations <- function(fit) {
  check_fit(fit)
  as_lines(ask("render", model = fit$model, what = "equations"))
}

# Printing a list hands print.default()'s own arguments to each element.
refuse_print_dots <- function(..., call = rlang::caller_env()) {
  given <- list(...)
  rlang::inject(refuse_dots(!!!given[!rlang::names2(given) %in% names(formals(print.default))], call = call))
}

as_lines <- function(text) structure(text, class = c("beamsieve_text", "character"))

#' @export
print.beamsieve_text <- function(x, ...) {
  refuse_print_dots(...)
  writeLines(unclass(x))
  invisible(x)
}

console_equation <- function(text) sub("parsimony=None prints", "parsimony = NULL prints", text, fixed = TRUE)

#' @rdname equation
#' @export
print.beamsieve <- function(x, digits = NULL, ...) {
  refuse_print_dots(...)
  text <- x$equation
  if (!is.null(digits)) text <- ask("render", model = x$model, what = "digits", argument = pack_value(digits))
  writeLines(c(sprintf("<beamsieve: %s, %d rows>", x$family, x$n_used), console_equation(text)))
  invisible(x)
}

#' @rdname equation
#' @export
summary.beamsieve <- function(object, ...) {
  refuse_dots(...)
  found <- ask("render", model = object$model, what = "summary")
  structure(
    list(equation = object$equation, table = unpack_table(found$table), statement = found$statement),
    class = "summary.beamsieve"
  )
}

#' @export
print.summary.beamsieve <- function(x, digits = 4, ...) {
  refuse_print_dots(...)
  writeLines(c(console_equation(x$equation), ""))
  print(as.data.frame(x$table), digits = digits, row.names = FALSE)
  writeLines(c("", strwrap(x$statement)))
  invisible(x)
}

#' @rdname equation
#' @importFrom stats coef
#' @export
coef.beamsieve <- function(object, complete = TRUE, ...) {
  refuse_dots(...)
  if (isTRUE(object$is_template)) {
    return(stats::setNames(object$constants$estimate, object$constants$name))
  }
  object$coefficients
}

#' @rdname equation
#' @importFrom stats formula
#' @export
formula.beamsieve <- function(x, env = NULL, ...) {
  refuse_dots(...)
  has_none <- !is.null(x[["errors"]]) && !"(Intercept)" %in% names(x$coefficients)
  parts <- c(if (has_none) 0, as.list(str2expression(x$r_terms)), x$blueprint$offsets, x$blueprint$strata)
  formula_of(x$blueprint, parts)
}

formula_of <- function(blueprint, parts) {
  right <- if (length(parts)) Reduce(function(left, part) call("+", left, part), parts) else 1
  structure(call("~", blueprint$response, right), class = "formula", .Environment = blueprint$env)
}
