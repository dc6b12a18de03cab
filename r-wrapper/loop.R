#' Score candidate formulas
#'
#' Fits every candidate to the same rows: those complete in all the columns that any candidate reads. Scores agree
#' with [lm()], [glm()], `coxph()`, `MASS::glm.nb()` and `MASS::polr()`.
#'
#' @param candidates A tibble from [sample_candidate_formulas()], or a list of formulas with one response.
#' @param data A data frame.
#' @param family `"gaussian"`, `"binomial"`, `"ordinal"`, `"poisson"`, `"negative_binomial"`, `"gamma"` or `"cox"`.
#'   By default `Surv()` means Cox, a factor, a logical or `cbind()` binomial, and a number Gaussian.
#' @param metric `"aic"` (the default), `"aicc"` or `"bic"`, or cross-validated `"rmse"`, `"deviance"`, `"auc"`,
#'   `"brier"` or `"concordance"`.
#' @param folds Number of folds, or a fold label for each row.
#' @param groups A column of `data`, its name, or a label for each row. Groups stay whole in the folds.
#' @param seed Seed for the folds; `NULL` follows [set.seed()].
#' @param scorer Your own `function(formula, data)`, or for cross-validation `function(formula, train, test)`, that
#'   returns one number. It runs in this R process.
#' @param higher_is_better The direction of a `scorer`: by default that of `metric` if one is given, else `TRUE`.
#' @inheritParams stability_report
#' @return The candidates with `score`, `metric`, `higher_is_better` and, where a fit failed, a `reason`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' terms <- c("wt", "hp", "qsec", "factor(cyl)")
#' candidates <- sample_candidate_formulas(terms, "mpg", n = 10, seed = 1)
#' calculate_feature_weights(score_candidate_formulas(candidates, mtcars, metric = "bic"))
#' @export
score_candidate_formulas <- function(candidates, data, family = NULL, metric = NULL, folds = 5, groups = NULL,
                                     seed = 0, n_jobs = 1, scorer = NULL, higher_is_better = NULL,
                                     progress = NULL) {
  formulas <- candidate_entries(candidates, "formula")
  is_text <- vapply(formulas, is.character, logical(1))
  if (any(lengths(formulas[is_text]) != 1)) refuse("{.arg candidates} must be formulas with a response.")
  texts <- character(length(formulas))
  texts[is_text] <- unlist(formulas[is_text])
  texts[!is_text] <- formula_texts(formulas[!is_text])
  env <- environment(formulas[[1]]) %||% parent.frame()
  arguments <- scoring_arguments(
    data, texts, family, metric, rlang::enquo(groups), seed, n_jobs, scorer, higher_is_better, progress, env
  )
  found <- rlang::inject(ask("score", formulas = as.list(as_utf8(texts)), folds = pack_folds(folds), !!!arguments))
  if (!is.data.frame(candidates)) candidates <- tibble::tibble(id = seq_along(texts), formula = formulas)
  scored <- unpack_table(found)
  candidates[names(scored)] <- scored
  candidates
}

pack_folds <- function(folds) if (length(folds) > 1) pack_column(plain_labels(folds), "folds") else pack_value(folds)

scoring_arguments <- function(data, texts, family, metric, groups, seed, n_jobs, scorer, higher_is_better, progress,
                              env, call = rlang::caller_env()) {
  data <- check_data(data, call = call)
  groups <- read_extra(groups, "groups", data, call)$value
  # A column that no term names is not sent, so that it cannot spoil anything.
  words <- unique(unlist(strsplit(unique(as_utf8(texts)), "[^[:alnum:]._]+")))
  is_named <- names(data) %in% words | grepl("[^a-zA-Z0-9._]", names(data))
  list(
    data = pack_table(Filter(is_vector_column, unclass(data)[is_named]), nrow(data), call),
    family = pack_value(family_name(family, call)), metric = pack_value(metric), groups = pack_folds(groups),
    seed = pack_value(settle_seed(seed)), n_jobs = pack_value(n_jobs), scorer = pack_scorer(scorer, data, env, call),
    higher_is_better = pack_value(higher_is_better), progress = pack_value(progress)
  )
}

# The core sends a formula's text and row positions, so the scorer sees the caller's own data frame.
pack_scorer <- function(scorer, data, env, call) {
  if (is.null(scorer)) {
    return(NULL)
  }
  if (!is.function(scorer)) refuse("{.arg scorer} must be a function, not {.obj_type_friendly {scorer}}.", call)
  parameters <- formals(scorer)
  needed <- vapply(parameters, rlang::is_missing, logical(1)) & names(parameters) != "..."
  score_one <- function(text, ...) {
    tables <- lapply(list(...), function(rows) data[as.vector(rows) + 1, , drop = FALSE])
    tryCatch(
      {
        score <- rlang::exec(scorer, as_formulas(text, env)[[1]], !!!tables)
        if (length(score) == 1 && (is.numeric(score) || is.na(score))) as.double(score)
      },
      error = conditionMessage
    )
  }
  list(call = score_one, is_held_out = sum(needed) >= 3)
}

#' Search formulas inside nested cross-validation
#'
#' Inside each outer training fold, runs rounds of sampling new formulas, scoring them and reweighting the terms.
#' Each fold's winner is then scored on the rows that the fold held out.
#'
#' @param response The left side as text, such as `"y"` or `"Surv(time, status)"`.
#' @param rounds,n Number of rounds, and of new formulas in each.
#' @param floor Least sampling weight of a term, relative to the best, so that none is locked out.
#' @param outer_folds Number of outer folds, or a label for each row.
#' @param folds Number of inner folds, for a cross-validated `metric`.
#' @param discover `TRUE`, a list of [beamsieve()] options, or a fit whose options to use. An equation is then
#'   fitted inside each training fold, and its terms join the pool there.
#' @param n_best Number of formulas in `best`.
#' @param seed Seed for the folds and the draws; `NULL` follows [set.seed()].
#' @inheritParams sample_candidate_formulas
#' @inheritParams score_candidate_formulas
#' @inheritParams calculate_feature_weights
#' @return A list. `best`: the best formulas of a search on all rows, whose scores are optimistic. `outer`: each
#'   fold's winner with its honest `score`, beside the `baseline` of the required terms alone. `weights`: each
#'   feature's weight and its SD over the folds, beside what it would be if the scores were `shuffled`, ranked by
#'   its `evidence`, the SDs by which it exceeds that.
#'   `fold_weights`: the same for each fold. `folds`: each row's outer fold, or 0 if it was dropped.
#'   `headline`: the mean outer score, and why any fold has none.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' search_formulas(c("wt", "hp", "qsec", "drat", "log(disp)"), "mpg", mtcars, n = 8, max_size = 3)
#' @export
search_formulas <- function(predictors, response, data, family = NULL, metric = NULL, rounds = 3, n = 100,
                            floor = 0.1, outer_folds = 5, folds = 5, groups = NULL, required = character(),
                            min_size = 1, max_size = NULL, exclude = NULL, hierarchy = TRUE, discover = NULL,
                            level = c("variable", "term"), n_best = 10, scorer = NULL, higher_is_better = NULL,
                            seed = 0, n_jobs = 1, progress = NULL, env = parent.frame()) {
  level <- one_of(level, c("variable", "term"))
  if (inherits(discover, "beamsieve")) discover <- unclass(discover)["model"]
  plain <- lapply(
    list(
      predictors = predictors, response = response, rounds = rounds, n = n, floor = floor, folds = folds,
      required = required, min_size = min_size, max_size = max_size, hierarchy = hierarchy, n_best = n_best
    ),
    pack_value
  )
  arguments <- scoring_arguments(
    data, unlist(plain[c("predictors", "response", "required")]), family, metric, rlang::enquo(groups), seed, n_jobs,
    scorer, higher_is_better, progress, env
  )
  found <- rlang::inject(ask(
    "search_formulas",
    discover = if (is.list(discover)) pack_options(discover) else pack_value(discover), level = level,
    outer_folds = pack_folds(outer_folds), exclude = pack_sets(exclude), !!!plain, !!!arguments
  ))
  result <- lapply(found$tables, unpack_table)
  result$best$formula <- as_formulas(result$best$formula, env)
  result$outer$formula <- as_formulas(result$outer$formula, env)
  result$weights <- as_weights(result$weights, level)
  structure(c(result, list(folds = as.integer(found$folds), headline = found$headline)), class = "beamsieve_search")
}

#' @export
print.beamsieve_search <- function(x, ...) {
  if (is.null(x$headline)) print(x$outer[c("fold", "metric", "score", "baseline", "reason")])
  writeLines(c(x$headline, paste("Best on all rows:", deparse1(x$best$formula[[1]]))))
  print(x$weights, ...)
  invisible(x)
}
