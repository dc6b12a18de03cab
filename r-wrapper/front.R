#' Rival equations
#'
#' `front()` lists the best equation at each complexity, and `select_equation()` gives one of them as a fit. Only
#' measurements have rivals, and these read no column that the fitted equation does not.
#'
#' @param fit A fit from [beamsieve()] or [load_model()].
#' @param i A row of `front(fit)`.
#' @return `front()` returns a tibble of `complexity`, `equation`, `errors`, `r2`, `misfit` (log-likelihood short of
#'   the closest fit), `weight` of evidence, `fitted` and `constants`. `select_equation()` returns a `beamsieve` object.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(rate ~ conc, Puromycin[1:12, ])
#' front(fit)
#' select_equation(fit, 1)
#' @export
front <- function(fit) {
  check_fit(fit)
  found <- ask("front", model = fit$model)
  table <- unpack_table(found$table)
  table$constants <- lapply(found$constants, unlist)
  table
}

#' @rdname front
#' @export
select_equation <- function(fit, i) {
  check_fit(fit)
  expressions <- if (is.null(fit$data)) list() else r_expressions(fit$blueprint, fit$data)
  reply <- ask("select", model = fit$model, place = pack_value(i), rows = fit$rows, expressions = expressions)
  rival <- new_beamsieve(reply, fit$blueprint)
  rival$fitted <- reply$fitted
  for (name in c("response", "rows", "data", "call")) rival[[name]] <- fit[[name]]
  rival
}
