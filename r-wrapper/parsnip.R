#' beamsieve in tidymodels
#'
#' Loading beamsieve adds the engine `"beamsieve"` to parsnip's `linear_reg()`, `poisson_reg()`, `logistic_reg()`,
#' `multinom_reg()` and `proportional_hazards()`, for use in workflows, resampling and tuning.
#'
#' A model's `penalty` is `parsimony_penalty`, which multiplies the price of every term and is 1 by default. Give any
#' other option of [beamsieve()] to `set_engine()`. `groups` names a column, which a workflow must pass on as a
#' predictor. Factors and missing values need no recipe. A frequency weight repeats its row, and importance weights
#' are relative. A formula with `strata()` goes in `add_model()`, beside `add_variables()`. `extract_fit_engine()` gives
#' the [beamsieve()] fit.
#'
#' | Model | Types of prediction |
#' | --- | --- |
#' | `linear_reg()` | `"numeric"`, `"conf_int"`, and without importance weights `"pred_int"` |
#' | `poisson_reg()` | `"numeric"`, `"conf_int"` |
#' | `logistic_reg()`, `multinom_reg()` | `"class"`, `"prob"` |
#' | `proportional_hazards()` | `"time"`, `"survival"`, `"linear_pred"` (rising with survival if `increasing`) |
#'
#' Intervals come without `std_error`. `"raw"` passes its `opts` to [predict.beamsieve()]. tidymodels resamples or
#' augments a survival model only if the censored package is installed.
#'
#' @param formula,data,...,groups As in [beamsieve()]. parsnip passes these.
#' @param weights Integers for frequencies, or doubles for relative weights.
#' @return A `beamsieve` object.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON")) && rlang::is_installed("parsnip")
#' model <- parsnip::set_engine(parsnip::linear_reg(), "beamsieve", target_fdr = 0.05)
#' fit <- parsnip::fit(model, Volume ~ ., trees)
#' predict(fit, trees[1:3, ], type = "pred_int")
#' @export
beamsieve_engine <- function(formula, data, ..., weights = NULL, groups = NULL) {
  refuse_expanded_specials(names(data))
  if (is.integer(weights)) {
    if (anyNA(weights) || sum(as.double(weights)) > most_cases) {
      refuse("Frequency {.arg weights} must not be missing, or count more than {format(most_cases)} cases.")
    }
    data <- data[rep(seq_len(nrow(data)), weights), , drop = FALSE]
    weights <- NULL
  }
  # As values, so that update() can repeat the call and a column named `weights` cannot take their place.
  rlang::inject(beamsieve(!!formula, !!data, !!!list(...), weights = !!weights, groups = !!rlang::enquo(groups)))
}

most_cases <- 1e7

# A workflow's formula turns these into ordinary columns before any engine sees them.
refuse_expanded_specials <- function(columns, call = rlang::caller_env()) {
  special <- grep("^`?((survival::)?(strata|cluster|frailty[.a-z]*|tt)\\(|1 \\|)", columns, value = TRUE)
  if (length(special)) {
    refuse(c(
      "A workflow's {.arg formula} has made {.code {special[1]}} a predictor.",
      i = "Name subjects or clusters as {.arg groups} in {.fn set_engine}.",
      i = "For strata, use {.fn add_variables}, and give the formula to {.fn add_model}."
    ), call)
  }
}

utils::globalVariables(c("object", "new_data", "level", "eval_time")) # parsnip supplies these

prediction_module <- function(fun, args, post) list(pre = NULL, post = post, func = c(fun = fun), args = args)

prediction <- function(..., post = NULL) {
  prediction_module("predict", rlang::exprs(object = object$fit, newdata = new_data, ...), post)
}

as_limits <- function(found, object) {
  if (any(unlist(lapply(object$spec$method$pred, function(type) type$extras$std_error)))) {
    refuse("This engine gives limits without standard errors, so leave out {.arg std_error}.", call = NULL)
  }
  tibble::tibble(.pred_lower = found[, "lwr"], .pred_upper = found[, "upr"])
}

# A class that the training rows lack still needs its column.
as_chances <- function(found, object) {
  chances <- matrix(0, nrow(found), length(object$lvl), dimnames = list(NULL, object$lvl))
  chances[, colnames(found)] <- found
  tibble::as_tibble(chances)
}

# The times go along as numbers, since column names would round them.
survival_curves <- function() {
  args <- rlang::exprs(chances = stats::predict(object$fit, new_data, "survival", eval_time), times = eval_time)
  post <- function(found, object) {
    curve <- function(row) tibble::tibble(.eval_time = found$times, .pred_survival = unname(found$chances[row, ]))
    tibble::tibble(.pred = lapply(seq_len(nrow(found$chances)), curve))
  }
  prediction_module("list", args, post)
}

survival_scores <- function() {
  args <- list(link = quote(stats::predict(object$fit, new_data, "link")), increasing = quote(list(...)$increasing))
  post <- function(found, object) if (isFALSE(found$increasing)) found$link else -found$link
  prediction_module("list", args, post)
}

engines <- function() {
  means <- list(
    numeric = prediction(), conf_int = prediction(interval = "confidence", level = level, post = as_limits)
  )
  new_values <- list(pred_int = prediction(interval = "prediction", level = level, post = as_limits))
  classes <- list(class = prediction(type = "class"), prob = prediction(type = "prob", post = as_chances))
  times <- list(time = prediction(type = "time"), survival = survival_curves(), linear_pred = survival_scores())
  list(
    linear_reg = list(mode = "regression", types = c(means, new_values)),
    poisson_reg = list(mode = "regression", types = means, family = "poisson"),
    logistic_reg = list(mode = "classification", types = classes),
    multinom_reg = list(mode = "classification", types = classes),
    proportional_hazards = list(mode = "censored regression", types = times)
  )
}

register_engines <- function(...) {
  for (model in names(known <- engines())) {
    engine <- known[[model]]
    if ("beamsieve" %in% parsnip::get_from_env(model)$engine) next
    set <- function(setter, ...) setter(model = model, eng = "beamsieve", mode = engine$mode, ...)
    set(parsnip::set_model_engine)
    set(parsnip::set_dependency, pkg = "beamsieve")
    set(parsnip::set_fit, value = list(
      interface = "formula", protect = c("formula", "data", "weights"),
      func = c(pkg = "beamsieve", fun = "beamsieve_engine"), defaults = engine[intersect("family", names(engine))]
    ))
    set(parsnip::set_encoding, options = list(
      predictor_indicators = "none", compute_intercept = FALSE, remove_intercept = FALSE, allow_sparse_x = FALSE
    ))
    for (type in names(engine$types)) set(parsnip::set_pred, type = type, value = engine$types[[type]])
    set(parsnip::set_pred, type = "raw", value = prediction())
    parsnip::set_model_arg(
      model, "beamsieve", "penalty", "parsimony_penalty",
      func = list(pkg = "dials", fun = "penalty", range = log10(c(0.25, 4))), has_submodel = FALSE
    )
    # parsnip would drop an argument that the engine does not declare. Passed on, it is refused.
    parsnip::set_model_arg(model, "beamsieve", "mixture", "mixture", list(pkg = "dials", fun = "mixture"), FALSE)
  }
}
