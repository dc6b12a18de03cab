# Makes a computed predictor give a row the same value alone as it had among the training rows.

# The expression with whatever it takes from the data as a whole written into it.
pinned <- function(expression, data, env) {
  if (!any(all.vars(expression) %in% names(data)) || rlang::is_call(expression, c("function", "~"))) {
    return(expression)
  }
  for (position in seq_along(expression)[-1]) {
    if (rlang::is_symbolic(expression[[position]]) && !rlang::is_missing(expression[[position]])) {
      expression[[position]] <- pinned_argument(expression[[position]], expression, data, env)
    }
  }
  if (rlang::is_call(expression, "scale", ns = c("", "base"))) {
    fitted <- attributes(quiet_value(expression, data, env))
    settings <- lapply(c(center = "scaled:center", scale = "scaled:scale"), function(name) fitted[[name]] %||% FALSE)
    return(rlang::call2("scale", match.call(scale, expression)$x, !!!settings))
  }
  matched <- if (rlang::is_call(expression, c("factor", "ordered"))) match.call(factor, expression)
  if (!is.null(matched$labels) && is.null(matched$levels)) {
    matched$levels <- levels(factor(quiet_value(matched$x, data, env)))
    return(matched)
  }
  expression
}

# A summary such as `mean(a)` becomes its value, a duration keeps its unit, and a factor's codes keep their levels.
pinned_argument <- function(part, parent, data, env) {
  value <- if (any(all.vars(part) %in% names(data))) quiet_value(part, data, env)
  if (is.atomic(value) && !is.null(value) && NROW(value) != nrow(data)) {
    return(unname(value))
  }
  part <- pinned(part, data, env)
  if (inherits(value, "difftime")) {
    return(call("units<-", part, units(value)))
  }
  uses_codes <- is.factor(value) && rlang::is_call(parent, c("as.numeric", "as.double", "as.integer", "unclass"))
  if (uses_codes) call("factor", part, levels = levels(value)) else part
}

quiet_value <- function(expression, data, env) {
  tryCatch(suppressWarnings(eval(expression, data, env)), error = function(problem) NULL)
}

# Compares the values among all the rows with those of single rows, and of half the rows in reverse.
depends_on_other_rows <- function(expression, data, env) {
  n <- nrow(data)
  data <- as.data.frame(data)[intersect(all.vars(expression), names(data))]
  values_of <- function(rows) unname(as.vector(quiet_value(expression, data[rows, , drop = FALSE], env)))
  whole <- values_of(seq_len(n))
  differs <- function(rows) {
    part <- values_of(rows)
    !is.null(part) && !isTRUE(all.equal(as.character(part), as.character(whole[rows])))
  }
  # Filling gaps and clipping tails change only the rows that hold them.
  unusual <- lapply(data, function(x) if (is.atomic(x) && NCOL(x) == 1) order(x)[c(1, sum(!is.na(x)), n)])
  singles <- unique(c(round(seq(1, n, length.out = 20)), unlist(unusual)))
  trials <- c(as.list(singles), list(seq(n, 1, by = -max(2, n %/% 1000))))
  any(vapply(trials, differs, logical(1)))
}

replayable <- function(expression, data, env, call) {
  if (is.name(expression)) {
    return(expression)
  }
  fixed <- pinned(expression, data, env)
  if (depends_on_other_rows(fixed, data, env)) {
    refuse(c(
      "{.code {deparse1(expression)}} depends on more than a row's own columns, so it cannot predict new rows.",
      i = "Compute it as a column of {.arg data}."
    ), call, "formula")
  }
  fixed
}

replayable_blueprint <- function(blueprint, data, call = rlang::caller_env()) {
  blueprint$written <- right_side(blueprint)
  for (part in c("predictors", "offsets")) {
    blueprint[[part]] <- lapply(blueprint[[part]], replayable, data, blueprint$env, call)
  }
  blueprint$strata <- within_strata(blueprint, replayable, data, blueprint$env, call)
  blueprint
}

within_strata <- function(blueprint, change, ...) {
  changed <- function(part) if (is.call(part)) change(part, ...) else part
  lapply(blueprint$strata, function(special) as.call(c(special[[1]], lapply(as.list(special)[-1], changed))))
}

# A fit has its strata as they were written before format version 6, and its predictors too in version 1.
current_blueprint <- function(fit) {
  blueprint <- fit$blueprint
  if (is.null(blueprint$written) && !is.null(fit$data)) {
    for (part in c("read", "offsets")) blueprint[[part]] <- lapply(blueprint[[part]], pinned, fit$data, blueprint$env)
  }
  if (!is.null(fit$data)) blueprint$strata <- within_strata(blueprint, pinned, fit$data, blueprint$env)
  blueprint
}
