#' Read a fit
#'
#' `equation()` gives the equation with enough digits to reproduce [predict()], and `equations()` the forward
#' path with the fitted equation marked. `summary()` adds q-values, any intervals, and what is and is not
#' certified. `formula()` gives the terms as a formula that [lm()], [glm()] or `coxph()` can refit.
#'
#' @param fit,x,object A fit from [beamsieve()] or [load_model()].
#' @param max_terms Most terms to show. The model is not changed.
#' @param ... Not used.
#' @return `equation()` returns a string and `equations()` a string that prints as lines. `summary()` returns a list
#'   of `equation`, `table` and `statement`. `coef()` returns a named vector, or for three or more classes a matrix.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Volume ~ ., trees)
#' equation(fit)
#' summary(fit)
#' lm(formula(fit), trees)
#' @export
equation <- function(fit, max_terms = NULL) {
  check_fit(fit)
  if (is.null(max_terms)) {
    return(fit$equation)
  }
  ask("render", model = fit$model, what = "equation", argument = pack_value(max_terms))
}

#' @rdname equation
#' @export
equations <- function(fit) {
  check_fit(fit)
  as_lines(ask("render", model = fit$model, what = "equations"))
}

as_lines <- function(text) structure(text, class = c("beamsieve_text", "character"))

#' @export
print.beamsieve_text <- function(x, ...) {
  writeLines(unclass(x))
  invisible(x)
}

console_equation <- function(text) sub("parsimony=None prints", "parsimony = NULL prints", text, fixed = TRUE)

#' @rdname equation
#' @export
print.beamsieve <- function(x, ...) {
  writeLines(c(sprintf("<beamsieve: %s, %d rows>", x$family, x$n_used), console_equation(x$equation)))
  invisible(x)
}

#' @rdname equation
#' @export
summary.beamsieve <- function(object, ...) {
  found <- ask("render", model = object$model, what = "summary")
  structure(
    list(equation = object$equation, table = unpack_table(found$table), statement = found$statement),
    class = "summary.beamsieve"
  )
}

#' @export
print.summary.beamsieve <- function(x, ...) {
  writeLines(c(console_equation(x$equation), ""))
  print(as.data.frame(x$table), digits = 4, row.names = FALSE)
  writeLines(c("", strwrap(x$statement)))
  invisible(x)
}

#' @rdname equation
#' @importFrom stats coef
#' @export
coef.beamsieve <- function(object, ...) object$coefficients

#' @rdname equation
#' @importFrom stats formula
#' @export
formula.beamsieve <- function(x, ...) {
  blueprint <- x$blueprint
  parts <- c(as.list(str2expression(x$r_terms)), blueprint$offsets)
  right <- if (length(parts)) Reduce(function(left, part) call("+", left, part), parts) else 1
  structure(call("~", blueprint$response, right), class = "formula", .Environment = blueprint$env)
}

#' @importFrom stats nobs
#' @export
nobs.beamsieve <- function(object, ...) object$n_used

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' Tidy a fit
#'
#' @param x A fit from [beamsieve()].
#' @param newdata Rows to predict; by default the training rows, which also get residuals.
#' @param ... Not used.
#' @return A tibble. `tidy()`: a row for each coefficient, with the screen's `q.value`, and intervals if rows were
#'   held back with `parsimony_holdout`. `glance()`: one row about the fit; `r.squared` is in-sample, and a
#'   pseudo-R-squared outside the Gaussian family. `augment()`: the data with `.fitted`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Volume ~ ., trees)
#' tidy(fit)
#' glance(fit)
#' augment(fit)
#' @export
tidy.beamsieve <- function(x, ...) {
  table <- summary(x)$table
  names(table) <- gsub("_", ".", sub("^coefficient$", "estimate", names(table)))
  table
}

#' @rdname tidy.beamsieve
#' @export
glance.beamsieve <- function(x, ...) {
  tibble::tibble(
    family = x$family, r.squared = x$explained, n.terms = length(x$terms),
    n.certified = as.integer(sum(x$selection_report[["screened"]])), n.candidates = nrow(x$selection_report),
    fdr.controlled = x$fdr_controlled, fdr.scope = x$fdr_scope %||% NA_character_, nobs = x$n_used
  )
}

#' @rdname tidy.beamsieve
#' @export
augment.beamsieve <- function(x, newdata = NULL, ...) {
  predicted <- predict.beamsieve(x, newdata, type = "response")
  table <- tibble::as_tibble(newdata %||% x$data, .name_repair = "minimal")
  if (is.matrix(predicted)) {
    table[paste0(".prob_", colnames(predicted))] <- as.data.frame(predicted)
    table$.fitted <- factor(colnames(predicted)[max.col(predicted, "first")], colnames(predicted))
  } else {
    table$.fitted <- predicted
    if (is.null(newdata)) table$.resid <- residuals(x)
  }
  table
}
