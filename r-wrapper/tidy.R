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
#' @param conf.int Whether to give intervals; by default, if the fit has them. Those marked `assumes.form` hold
#'   if the form is the true one. A required term's does not need that, nor does one from rows held back with
#'   `parsimony_holdout`.
#' @param conf.level Their level; by default 0.95.
#' @param exponentiate Whether to give odds, rate or hazard ratios in place of their logarithms.
#' @param newdata,new_data Rows to predict; by default the training rows, which also get residuals.
#' @param data The training rows, if they are to be returned with other columns.
#' @param type.predict The scale of `.fitted`: `"response"`, `"link"` or, for a Cox model, `"risk"`.
#' @param type.residuals The `type` of [residuals.beamsieve()] for `.resid`.
#' @param ... Must be empty.
#' @return A tibble. `tidy()`: a row for each coefficient, with its `role` and the `q.value` of its weakest column
#'   or of the screen, and then for each constant inside a term. A required term has its prespecified
#'   `estimate` and `p.value`, and its printed coefficient as `in.equation`. An interval from held-back rows is centred
#'   on `holdout.estimate`. `glance()`: one row about the fit. `r.squared` is
#'   in-sample, and a pseudo-R-squared outside the Gaussian family; `n.certified` and `n.candidates` count columns, or
#'   terms where those were screened. `augment()`: the data with `.fitted`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Volume ~ ., trees)
#' tidy(fit)
#' glance(fit)
#' augment(fit)
#' @export
tidy.beamsieve <- function(x, conf.int = NULL, conf.level = NULL, exponentiate = FALSE, ...) { # nolint: object_name.
  refuse_dots(...)
  settings <- lapply(list(intervals = conf.int, level = conf.level, exponentiate = exponentiate), pack_value)
  found <- ask("render", model = x$model, what = "tidy", argument = settings)
  table <- unpack_table(found)
  names(table) <- gsub("_", ".", sub("^coefficient$", "estimate", names(table)))
  table
}

#' @rdname tidy.beamsieve
#' @export
glance.beamsieve <- function(x, ...) {
  refuse_dots(...)
  certified <- x$column_report[["certified"]] %||% x$selection_report[["screened"]]
  tibble::tibble(
    family = x$family, r.squared = x$explained, n.terms = length(x$terms),
    n.certified = sum(certified & x$fdr_controlled), n.candidates = length(certified),
    fdr.controlled = x$fdr_controlled, fdr.scope = x$fdr_scope %||% NA_character_, nobs = x$n_used
  )
}

#' @rdname tidy.beamsieve
#' @export
augment.beamsieve <- function(x, newdata = NULL, ..., new_data = NULL, data = NULL,
                              type.predict = "response", type.residuals = NULL) { # nolint: object_name.
  refuse_dots(...)
  if (!is.null(newdata) && !is.null(new_data)) refuse("Give {.arg newdata} or {.arg new_data}, not both.")
  newdata <- newdata %||% new_data
  if (!is.null(newdata) && !is.null(data %||% type.residuals)) {
    refuse("{.arg data} and {.arg type.residuals} concern the training rows, so they cannot go with {.arg newdata}.")
  }
  types <- if (has_several_outputs(x)) "response" else c("response", "link", if (is_survival(x)) "risk")
  if (!rlang::is_string(type.predict, types)) refuse("{.arg type.predict} must be {.or {.val {types}}}.")
  predicted <- predict.beamsieve(x, newdata, type = type.predict)
  if (!is.null(data) && !isTRUE(all.equal(predict.beamsieve(x, data, type = type.predict), predicted))) {
    refuse("{.arg data} must be the training rows, in their order. Pass other rows as {.arg newdata}.")
  }
  table <- tibble::as_tibble(newdata %||% data %||% x$data, .name_repair = "minimal")
  if (is.matrix(predicted)) {
    table[paste0(".prob_", colnames(predicted))] <- as.data.frame(predicted)
    predicted <- likeliest_class(predicted, colnames(predicted))
  }
  table$.fitted <- predicted
  if (is.null(newdata) && (!is.factor(predicted) || !is.null(type.residuals))) {
    table$.resid <- residuals(x, type.residuals)
  }
  table
}
