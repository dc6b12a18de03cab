# Makes a computed predictor give a row the same value alone as it had among the training rows.

# The expression with each summary of the data, such as `mean(a)`, replaced by its value.
with_summaries_fixed <- function(expression, data, env) {
  if (!is.call(expression) || rlang::is_call(expression, c("function", "~"))) {
    return(expression)
  }
  for (position in which(vapply(as.list(expression), is.call, logical(1)))) {
    part <- expression[[position]]
    if (position == 1 || !any(all.vars(part) %in% names(data))) next
    value <- quiet_value(part, data, env)
    is_summary <- is.atomic(value) && !is.null(value) && NROW(value) != nrow(data)
    expression[[position]] <- if (is_summary) unname(value) else with_summaries_fixed(part, data, env)
  }
  if (rlang::is_call(expression, "scale", ns = c("", "base"))) {
    fitted <- attributes(quiet_value(expression, data, env))
    settings <- lapply(c(center = "scaled:center", scale = "scaled:scale"), function(name) fitted[[name]] %||% FALSE)
    expression <- rlang::call2("scale", match.call(scale, expression)$x, !!!settings)
  }
  expression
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
  trials <- c(as.list(unique(round(seq(1, n, length.out = 20)))), list(seq(n, 1, by = -max(2, n %/% 1000))))
  any(vapply(trials, differs, logical(1)))
}

replayable <- function(expression, data, env, call) {
  if (is.name(expression)) {
    return(expression)
  }
  fixed <- with_summaries_fixed(expression, data, env)
  if (depends_on_other_rows(fixed, data, env)) {
    refuse(c(
      "{.code {deparse1(expression)}} depends on more than a row's own columns, so it cannot predict new rows.",
      i = "Compute it as a column of {.arg data}."
    ), call)
  }
  fixed
}

replayable_blueprint <- function(blueprint, data, call = rlang::caller_env()) {
  blueprint$written <- c(unname(blueprint$predictors), blueprint$offsets)
  for (part in c("predictors", "offsets")) {
    blueprint[[part]] <- lapply(blueprint[[part]], replayable, data, blueprint$env, call)
  }
  blueprint
}
