# From a model formula and a data frame to the rows that the core fits.

dot_name <- ".every_other_column"

# What a formula reads. `.` is resolved here, because terms() is slow on thousands of columns.
read_formula <- function(formula, data, reserved, call) {
  if (!rlang::is_formula(formula, lhs = TRUE)) {
    refuse("{.arg formula} must be a formula with a response, such as {.code y ~ .}.", call)
  }
  formula[[3]] <- do.call(substitute, list(formula[[3]], list(. = as.name(dot_name))))
  terms <- stats::terms(formula)
  if (!attr(terms, "intercept")) refuse("{.arg formula} cannot drop the intercept.", call)
  variables <- as.list(attr(terms, "variables"))[-1]
  factors <- attr(terms, "factors")
  is_strata <- vapply(variables, rlang::is_call, logical(1), "strata", ns = c("", "survival"))
  is_crossed <- if (length(factors)) rowSums(factors[, attr(terms, "order") > 1, drop = FALSE]) > 0 else FALSE
  refuse_specials(variables[-1][(!is_strata | is_crossed)[-1]], call)
  is_used <- if (length(factors)) rowSums(factors) > 0 else logical(length(variables))
  offsets <- which(vapply(variables, rlang::is_call, logical(1), "offset", ns = c("", "stats")))
  strata <- which(is_strata & is_used)
  is_used[c(1, offsets, strata)] <- FALSE
  label <- function(variable) if (is.name(variable)) as.character(variable) else deparse1(variable)
  names(variables) <- vapply(variables, label, "")

  predictors <- variables[is_used]
  if (dot_name %in% names(predictors)) {
    taken <- c(unlist(lapply(variables[c(1, offsets, strata)], all.vars)), names(variables), reserved)
    rest <- setdiff(names(data), taken)
    if (!all(nzchar(rest))) refuse("{.arg data} has a column with an empty name. Name or drop it.", call)
    predictors <- c(predictors[names(predictors) != dot_name], stats::setNames(lapply(rest, as.name), rest))
    predictors <- predictors[order(match(names(predictors), names(data)))]
  }
  if (!length(predictors)) refuse("{.arg formula} has no predictors.", call)
  list(
    response = variables[[1]], target = names(variables)[1], predictors = predictors,
    offsets = unname(lapply(variables[offsets], function(offset) call("offset", offset[[2]]))),
    strata = unname(variables[strata]), env = environment(formula)
  )
}

# Other modelling functions give these a meaning that a predictor would lose.
design_specials <- c(
  "|", "||", "cluster", "strata", "frailty", "frailty.gamma", "frailty.gaussian", "frailty.t", "tt", "ridge", "Error"
)

refuse_specials <- function(variables, call) {
  special <- Find(function(variable) rlang::is_call(variable, design_specials), variables)
  if (!is.null(special)) {
    refuse(c(
      "{.arg formula} cannot use {.code {deparse1(special)}}: it has no clusters, random effects or crossed strata.",
      i = "Pass subjects or clusters as {.arg groups}, and terms to adjust for as {.arg required}.",
      i = if (rlang::is_call(special, "|")) "For a logical or, write {.code I(a | b)}."
    ), call)
  }
}

# Given the name of the `table`, a bare name must be its column: a variable elsewhere would be a silent mistake.
evaluate_in <- function(expression, data, env, call, table = NULL) {
  if (is.name(expression) && !is.null(table) && !as.character(expression) %in% names(data)) {
    refuse("The data have no column {.code {as.character(expression)}}.", call, table, as.character(expression))
  }
  value <- tryCatch(plain_column(eval(expression, data, env)), error = function(problem) {
    refuse("Cannot compute {.code {deparse1(expression)}}: {conditionMessage(problem)}", call, "formula")
  })
  if (NROW(value) != nrow(data)) {
    problem <- "{.code {deparse1(expression)}} has {NROW(value)} value{?s}, but the data have {nrow(data)} row{?s}."
    refuse(problem, call, "formula")
  }
  value
}

predictor_columns <- function(predictors, data, env, call, table = "data") {
  is_plain <- names(predictors) %in% names(data) & vapply(predictors, is.name, logical(1))
  columns <- stats::setNames(unclass(data)[match(names(predictors), names(data))], names(predictors))
  for (name in names(predictors)[!is_plain]) {
    value <- evaluate_in(predictors[[name]], data, env, call, table)
    if (NCOL(value) != 1) {
      refuse(c(
        "{.code {name}} is a matrix. Give the plain column: the search finds its own transforms.",
        i = "To keep a spline in the equation, name it in {.arg required}."
      ), call, "formula")
    }
    columns[[name]] <- value
  }
  columns
}

right_side <- function(blueprint) c(unname(blueprint$predictors), blueprint$offsets, blueprint$strata)

# The columns inside `strata()`, whose own labels depend on the other rows.
pack_strata <- function(blueprint, data, call, given = NULL) {
  parts <- unlist(lapply(blueprint$strata, function(special) as.list(special)[-1]))
  parts <- parts[!rlang::names2(parts) %in% c("shortlabel", "sep")]
  if ("na.group" %in% names(parts)) refuse("{.arg formula} cannot use {.code na.group}. Use {.fn addNA}.", call)
  if (is.null(given)) {
    columns <- lapply(parts, evaluate_in, data, blueprint$env, call, "data")
    is_plain <- all(vapply(parts, is.name, logical(1))) && !anyDuplicated(parts)
    names(columns) <- if (is_plain) vapply(parts, as.character, "") else paste("strata", seq_along(parts))
  } else {
    columns <- as.list(data.frame(given, check.names = FALSE))
  }
  if (length(columns)) pack_table(columns, NROW(columns[[1]]), call)
}

total_offset <- function(blueprint, data, call) {
  # A loaded model reads its offset from a column, if there is one.
  if (isTRUE(blueprint$is_loaded) && !all(unlist(lapply(blueprint$offsets, all.vars)) %in% names(data))) {
    return(NULL)
  }
  values <- lapply(blueprint$offsets, function(offset) evaluate_in(offset[[2]], data, blueprint$env, call))
  Reduce(`+`, values)
}

# A quosure that gives a column, its name as text, or a vector.
read_extra <- function(quosure, name, data, call) {
  mask <- if (rlang::quo_is_symbol(quosure)) data else plain_data(data)
  value <- tryCatch(rlang::eval_tidy(quosure, mask), error = function(problem) {
    refuse("Cannot compute {.code {rlang::as_label(quosure)}}: {conditionMessage(problem)}", call, name)
  })
  if (rlang::is_string(value)) {
    if (!value %in% names(data)) refuse("{.arg {name}} names no column: {.code {value}}.", call, name, value)
    return(list(value = data[[value]], column = value))
  }
  list(value = value, column = if (!is.null(value)) names(Filter(function(x) identical(x, value), data)))
}

read_extras <- function(weights, groups, data, call) {
  extras <- list(
    weights = read_extra(weights, "weights", data, call), groups = read_extra(groups, "groups", data, call)
  )
  packed <- list(
    sample_weight = pack_column(extras$weights$value, "weights", call),
    groups = pack_column(plain_labels(extras$groups$value), "groups", call)
  )
  list(packed = packed, columns = c(extras$weights$column, extras$groups$column))
}

model_rows <- function(formula, data, family, weights, groups, call = rlang::caller_env()) {
  extras <- read_extras(weights, groups, data, call)
  data <- plain_data(data)
  blueprint <- read_formula(formula, data, extras$columns, call)
  response <- evaluate_in(blueprint$response, data, blueprint$env, call)
  family <- read_family(family, response, call)
  columns <- predictor_columns(blueprint$predictors, data, blueprint$env, call)
  rows <- c(pack_rows(columns, response, family, blueprint, data, call), extras$packed)
  rows$table$row_names <- pack_row_names(data, call)
  list(rows = rows, blueprint = blueprint, response = response, data = data)
}

pack_rows <- function(columns, response, family, blueprint, data, call, strata = NULL) {
  parts <- list(y = response)
  if (inherits(response, "Surv") || is_trials(response)) {
    roles <- if (is_trials(response)) c("y", "failures") else c(if (ncol(response) == 3) "start", "y", "event")
    parts <- stats::setNames(lapply(seq_along(roles), function(column) response[, column]), roles)
  }
  c(
    list(table = pack_table(columns, nrow(data), call), family = family),
    lapply(parts, pack_column, deparse1(blueprint$response), call),
    list(
      offset = pack_column(total_offset(blueprint, data, call), "offset", call),
      strata = pack_strata(blueprint, data, call, strata)
    )
  )
}

# Other rows, with their response, as the fit read its own.
new_rows <- function(fit, data, call, table = "data", strata = NULL) {
  blueprint <- current_blueprint(fit)
  response <- evaluate_in(blueprint$response, data, blueprint$env, call, if (is.null(fit$rows)) table)
  pack_rows(new_columns(blueprint, data, call, table), response, fit$family, blueprint, data, call, strata)
}
