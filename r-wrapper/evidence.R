#' How much an equation depends on its rows
#'
#' Refits on different splits of the training rows and counts what each equation holds. A fit that uses all the
#' rows, as by default, is repeated on random four fifths of the rows or groups. Terms with equal values count as one,
#' as do those that differ only in their refitted constants.
#'
#' @param fit A fit from [beamsieve()]. Its rows, weights, groups and options are used again.
#' @param n_splits Number of refits. Their seeds follow from the fit's `random_state`.
#' @param n_jobs Number of processes; `-1` uses every core. The result does not depend on it.
#' @param progress Whether to report progress. By default, only once a run has lasted a few seconds.
#' @param ... Must be empty.
#' @return A list of `terms` (each term's `count` and `frequency`), `variables` (as from
#'   [calculate_feature_weights()]) and `equations` (each split's terms).
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' stability_report(beamsieve(Volume ~ ., trees), n_splits = 5)
#' @export
stability_report <- function(fit, n_splits = 20, n_jobs = 1, progress = NULL, ...) {
  refuse_dots(...)
  check_fit(fit, needs_rows = TRUE)
  found <- ask(
    "stability",
    model = fit$model, rows = fit$rows, n_splits = pack_value(n_splits), n_jobs = pack_value(n_jobs),
    progress = pack_value(progress)
  )
  structure(
    list(
      terms = unpack_table(found$terms), variables = as_weights(unpack_table(found$variables), "variable"),
      equations = lapply(found$equations, as.character)
    ),
    class = "beamsieve_stability"
  )
}

#' @export
print.beamsieve_stability <- function(x, ...) {
  cat("Stability over", length(x$equations), "splits\n")
  print(x$terms, ...)
  print(x$variables, ...)
  invisible(x)
}

#' Test the terms of any equation on fresh rows
#'
#' The text is parsed, never evaluated, and its coefficients are ignored. The rows must have played no part in
#' finding the equation.
#'
#' @param text An equation, such as `"y = 2.1*a*b + log(c)"`.
#' @param formula The response and the columns that `text` may read, such as `y ~ .`.
#' @param test `"marginal"` tests each term on its own, and `"conditional"` given the others.
#' @param target_fdr,selection_correction,required,random_state As among the options of [beamsieve()].
#' @param ... Must be empty.
#' @inheritParams beamsieve
#' @return A tibble of `formula`, `statistic`, `p_value`, `q_value`, `screened` and `fdr_controlled`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' screen_equation("0.002 * Girth^2 * Height", Volume ~ ., trees)
#' @export
screen_equation <- function(text, formula, data, family = NULL, weights = NULL, groups = NULL, test = "marginal",
                            target_fdr = 0.1, selection_correction = "by", required = NULL, random_state = 0,
                            ...) {
  refuse_dots(...)
  data <- check_data(data)
  prepared <- model_rows(formula, data, family, rlang::enquo(weights), rlang::enquo(groups))
  unpack_table(ask(
    "screen",
    rows = prepared$rows, text = pack_value(text), test = pack_value(test), target_fdr = pack_value(target_fdr),
    selection_correction = pack_value(selection_correction), required = pack_value(required),
    random_state = pack_value(settle_seed(random_state))
  ))
}
