#' Find a short, certified equation
#'
#' Certifies columns at a stated false discovery rate, and then finds a short equation in them, using all the
#' rows for both. Where effects are many and modest, other columns may join it, shrunken and marked as supporting.
#' The same data and `random_state` give the same result as the Python estimators.
#'
#' @param formula A response and the columns to search, such as `y ~ .`, `y ~ . - id`,
#'   `count ~ . + offset(log(years))`, `cbind(events, failures) ~ .`, `Surv(time, status) ~ . + strata(site)` or
#'   `Surv(start, stop, status) ~ .`.
#' @param data A data frame. Factors, text, logicals, dates and missing predictors are all fine.
#' @param ... Options, listed below.
#' @param family `"gaussian"`, `"binomial"`, `"multinomial"`, `"ordinal"` (proportional odds), `"poisson"`,
#'   `"negative_binomial"`, `"gamma"` (with a log link), `"cox"` or a family object. By default a number is Gaussian, a
#'   factor, text or logical gives a classifier, `cbind()` is binomial, and `Surv()` gives a Cox model. A classifier
#'   is binomial for two classes and multinomial for more.
#' @param weights Relative weights of the rows: a column of `data`, its name, or a vector. They are not frequencies,
#'   so expand a table of counts to one row for each case.
#' @param groups The subject or cluster of each row, given like `weights`. Groups stay whole in every split
#'   and are the unit of every test. The columns of `weights` and `groups` are not part of `.`.
#'
#' @return A `beamsieve` object, which holds only plain R data and so survives [saveRDS()]. Beside its methods it
#'   has `terms`, `constants` (see [confint.beamsieve()]), `errors`, `nuisance` (cutpoints, or `theta`),
#'   `column_report`, `selection_report`, `input_report`, `certification_result`, `fdr_controlled`,
#'   `fdr_scope`, `discounted_rows` (row names) and `left_out_columns`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' fit <- beamsieve(Volume ~ ., trees)
#' fit
#' predict(fit, data.frame(Girth = 12, Height = 75))
#' beamsieve(rate ~ conc, Puromycin[1:12, ], template = ~ V * conc / (K + conc))
#' @importFrom rlang %||%
#' @export
beamsieve <- function(formula, data, ..., family = NULL, weights = NULL, groups = NULL) {
  data <- check_data(data)
  if (length(borrowed <- intersect(...names(), c("subset", "na.action", "offset", "exposure")))) {
    refuse(c(
      "Unknown argument{?s} {.arg {borrowed}}.",
      i = "Subset {.arg data} first, and write any offset in the formula, as in {.code + offset(log(years))}."
    ), argument = borrowed[1])
  }
  prepared <- model_rows(formula, data, family, rlang::enquo(weights), rlang::enquo(groups))
  refuse_bare_column(substitute(alist(...))[["required"]], data, parent.frame())
  options <- list(...)
  if ("random_state" %in% names(options)) options$random_state <- settle_seed(options$random_state)
  options$template <- template_text(options[["template"]], prepared$blueprint, data)
  if (rlang::is_formula(options[["required"]])) options$required <- labels(stats::terms(options$required))
  refuse_hidden_copies(names(options[["monotone"]]), prepared$blueprint)
  blueprint <- replayable_blueprint(prepared$blueprint, prepared$data)
  # The equation is of the events, and of no time.
  target <- if (inherits(prepared$response, "Surv")) quote(y) else blueprint$response
  if (is_trials(prepared$response) && rlang::is_call(target, "cbind", 2)) target <- target[[2]]
  reply <- ask(
    "fit",
    rows = prepared$rows, options = pack_options(options), expressions = r_expressions(blueprint, data),
    target = as_utf8(deparse1(target, backtick = TRUE))
  )
  fit <- new_beamsieve(reply, blueprint)
  fit$fitted <- reply$fitted
  fit$response <- prepared$response
  fit$rows <- prepared$rows
  fit$data <- prepared$data
  fit$call <- match.call()
  fit
}

refuse_bare_column <- function(required, data, env, call = rlang::caller_env()) {
  name <- if (is.name(required)) as.character(required) else ""
  if (name %in% names(data) && !exists(name, env)) {
    refuse("{.arg required} takes text or a formula, such as {.code ~ {name}}.", call, "required")
  }
}

# The core takes a computed predictor for a column of its own, and could not hold it monotone in what it reads.
refuse_hidden_copies <- function(monotone, blueprint, call = rlang::caller_env()) {
  read <- lapply(blueprint$predictors, all.vars)
  for (name in intersect(monotone, names(read))) {
    copies <- setdiff(names(Filter(function(columns) any(columns %in% read[[name]]), read)), monotone)
    if (length(copies)) {
      refuse(c(
        "{.arg monotone} holds {.code {name}}, but not {.code {copies}}, which read{?s/} the same column.",
        i = "Drop {.code {copies}} from {.arg formula}, since the search finds its own transforms, or name it too."
      ), call, "monotone")
    }
  }
}

# In R a template may also be a formula or a call. A column that it names must not pass for a constant.
template_text <- function(template, blueprint, data, call = rlang::caller_env()) {
  if (is.language(template)) template <- deparse1(template, backtick = TRUE, control = "digits17")
  code <- if (rlang::is_string(template)) tryCatch(str2lang(template), error = function(error) NULL)
  if (rlang::is_call(code, c("~", "="))) code <- code[[length(code)]]
  absent <- setdiff(intersect(all.vars(code), names(data)), names(blueprint$predictors))
  if (length(absent)) {
    refuse(c(
      "{.arg template} names the column{?s} {.var {absent}}, which the right side of {.arg formula} leaves out.",
      i = "Add it there, or give the constant another name."
    ), call, "template")
  }
  template
}

# R code for the columns whose bare name will not do in a formula term.
r_expressions <- function(blueprint, data) {
  readers <- Filter(Negate(is.null), Map(column_reader, data, names(data)))
  as_code <- function(call) {
    call <- do.call(substitute, list(call, readers))
    as_utf8(deparse1(call, control = c("keepNA", "showAttributes", "digits17")))
  }
  is_computed <- !vapply(blueprint$predictors, is.name, logical(1))
  plain <- blueprint$predictors[!is_computed & names(blueprint$predictors) %in% names(readers)]
  lapply(c(plain, lapply(blueprint$predictors[is_computed], function(call) call("(", call))), as_code)
}

column_reader <- function(x, name) {
  if (inherits(x, "haven_labelled_spss")) {
    bquote(haven::zap_missing(.(as.name(name))))
  } else if (inherits(x, "integer64")) {
    bquote(as.numeric(bit64::as.integer64(.(as.name(name)))))
  } else if (is.integer(x) && !is.object(x) && any(abs(x) > 1000, na.rm = TRUE)) {
    # A product of large integers would overflow to NA.
    call("as.numeric", as.name(name))
  }
}

settle_seed <- function(seed) seed %||% sample.int(.Machine$integer.max, 1)

new_beamsieve <- function(reply, blueprint = NULL) {
  terms <- as.character(reply$terms)
  columns <- as.character(reply$columns)
  coefficients <- reply$coefficients
  dimnames(coefficients) <- list(if (nrow(coefficients) > 1) reply$classes, c("(Intercept)", terms))
  if (!reply$has_intercept) coefficients <- coefficients[, -1, drop = FALSE]
  if (nrow(coefficients) == 1) coefficients <- stats::setNames(c(coefficients), colnames(coefficients))
  blueprint <- blueprint %||% list(
    response = as.name(reply$target), predictors = stats::setNames(lapply(columns, as.name), columns),
    offsets = lapply(str2expression(reply$offset), function(offset) call("offset", offset)),
    env = globalenv(), is_loaded = TRUE
  )
  blueprint$read <- blueprint$predictors[columns]
  reports <- c("constants", "column_report", "selection_report", "input_report", "certification_result")
  structure(
    c(
      reply[c("model", "family", "classes", "equation", "fdr_scope", "n_used", "explained")],
      reply[c("errors", "spread", "is_template", "kind", "likelihood")],
      lapply(reply[reports], unpack_table),
      list(
        terms = terms, r_terms = as.character(reply$r_terms), coefficients = coefficients, blueprint = blueprint,
        fdr_controlled = !is.null(reply$fdr_scope), discounted_rows = row_names(unlist(reply$discounted_rows)),
        left_out_columns = unlist(reply$left_out_columns), nuisance = unlist(reply$nuisance)
      )
    ),
    class = "beamsieve"
  )
}

# A saved model keeps the number of discounted rows, but not their names.
row_names <- function(names) if (is.double(names)) rep(NA, length(names)) else names

check_fit <- function(fit, needs_rows = FALSE, call = rlang::caller_env()) {
  if (!inherits(fit, "beamsieve")) {
    refuse("{.arg fit} must come from {.fn beamsieve}, not be {.obj_type_friendly {fit}}.", call)
  }
  if (needs_rows && is.null(fit$rows)) {
    refuse("This needs the training rows, and a model from {.fn load_model} has none.", call, "object")
  }
}
