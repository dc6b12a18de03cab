#' Draw candidate model formulas
#'
#' Each attempt draws a size and then that many terms, exactly as [sample.int()] would, and is discarded if it
#' breaks a rule. After `50 * n` attempts, what was found is returned with a warning.
#'
#' @param predictors The pool of R terms, such as `c("age", "log(bmi)", "age:sex")`.
#' @param response The left side as text, such as `"Surv(time, status)"`; `NULL` for none.
#' @param required Terms that start every formula and count towards its size.
#' @param n Number of formulas.
#' @param min_size,max_size Fewest and most terms in a formula.
#' @param weights How strongly to favour each term: a vector by position or by name, or a table from
#'   [calculate_feature_weights()]. A term that is not named gets the mean weight, and zero bars a term.
#' @param exclude A list of sets of terms that must not all appear together.
#' @param hierarchy Whether `a:b` may appear only beside `a` and `b`.
#' @param unique Whether each set of terms may appear only once.
#' @param seed A seed for these draws alone. Without one they use, and advance, R's random stream.
#' @param env The environment of the formulas.
#' @param data A data frame. Terms that are constant columns of it are never drawn, and are listed in the
#'   result's `degenerate` attribute.
#' @return A tibble of `id`, `formula`, `terms` and `n_terms`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' candidates <- sample_candidate_formulas(c("wt", "hp", "log(disp)"), "mpg", n = 4, seed = 1)
#' lm(candidates$formula[[1]], mtcars)
#' @export
sample_candidate_formulas <- function(predictors, response = NULL, required = character(), n = 100L,
                                      min_size = 1L, max_size = NULL, weights = NULL, exclude = NULL,
                                      hierarchy = TRUE, unique = TRUE, seed = NULL, env = parent.frame(),
                                      data = NULL) {
  if (!is.environment(env)) refuse("{.arg env} must be an environment, not {.obj_type_friendly {env}}.")
  state <- if (is.null(seed)) current_stream()
  if (is.null(state)) seed <- settle_seed(seed)
  if (!is.null(data)) data <- pack_table(Filter(is_vector_column, check_data(data)), nrow(data))
  found <- withCallingHandlers(
    ask(
      "sample",
      predictors = pack_value(predictors), response = pack_value(response), required = pack_value(required),
      n = pack_value(n), min_size = pack_value(min_size), max_size = pack_value(max_size),
      weights = pack_weights(weights), exclude = pack_sets(exclude), hierarchy = pack_value(hierarchy),
      unique = pack_value(unique), seed = pack_value(seed), state = state, data = data,
      call = rlang::current_env()
    ),
    beamsieve_data_warning = function(condition) {
      rlang::inform(conditionMessage(condition), class = "beamsieve_degenerate_message")
      invokeRestart("muffleWarning")
    }
  )
  if (!is.null(state)) advance_stream(found$state)
  candidates <- unpack_table(found$table)
  candidates$formula <- as_formulas(candidates$formula, env)
  attr(candidates, "degenerate") <- as.character(found$degenerate)
  candidates
}

is_vector_column <- function(x) is.atomic(x) && NCOL(x) == 1

# The state of R's default generator, or NULL under another, which then only supplies a seed.
current_stream <- function() {
  if (!identical(RNGkind()[c(1, 3)], c("Mersenne-Twister", "Rejection"))) {
    return(NULL)
  }
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) set.seed(NULL)
  words <- as_doubles(globalenv()$.Random.seed[-1])
  # One word in 2^32 has the bit pattern of NA.
  replace(words, is.na(words), -2^31)
}

advance_stream <- function(state) {
  global <- globalenv()
  global$.Random.seed[-1] <- as.integer(replace(state, state == -2^31, NA))
}

pack_sets <- function(sets) {
  if (!is.list(sets) && length(sets)) sets <- list(sets)
  lapply(unname(sets), function(set) pack_value(as.list(set)))
}

pack_weights <- function(weights) {
  if (is.data.frame(weights)) {
    return(list(table = pack_table(Filter(is_vector_column, weights), nrow(weights)), level = attr(weights, "level")))
  }
  if (is.list(weights) && all(lengths(weights) == 1)) weights <- unlist(weights)
  if (!is.numeric(weights)) {
    return(pack_value(if (!is.null(weights)) as.list(format(weights))))
  }
  list(values = as_doubles(weights), names = if (!is.null(names(weights))) as_strings(names(weights)))
}

#' Weight features by the candidate models that use them
#'
#' Scores are shifted so that the worst is 0 and scaled to add up to 1; equal scores share equally. A feature's
#' weight is the total over the formulas that contain it, so a feature found only in the worst formula gets 0.
#' The scores must come from training rows only.
#'
#' That default keeps most terms in play for the next round of sampling, but it is no measure of evidence: a real
#' predictor can get little more weight than noise. To report how well each feature is supported, use `"akaike"`.
#'
#' @param candidates A tibble from [sample_candidate_formulas()] or [score_candidate_formulas()], or a list of
#'   formulas or of character vectors of terms.
#' @param scores One score for each candidate. Candidates with `NA` are dropped, with a warning. A scored tibble
#'   brings its own.
#' @param method `"inclusion"` ignores the scores and gives the fraction of formulas with the feature. `"akaike"`
#'   takes the scores for AIC, AICc or BIC, and sums the formulas' Akaike weights, as `MuMIn::sw()` does.
#' @param higher_is_better `FALSE` for a loss. A scored tibble brings its own direction.
#' @param level Whether a feature is a variable, so that `log(x)` and `x:z` count for `x`, or a whole term.
#' @param normalize Rescale the weights to add up to 1 (`"sum"`) or so that the largest is 1 (`"max"`).
#' @return A tibble of `feature`, `weight`, `n_formulas` and `rank`, best first and ties by name.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' calculate_feature_weights(list(y ~ a + log(b), y ~ a, y ~ c), scores = c(3, 2, 1))
#' @export
calculate_feature_weights <- function(candidates, scores = NULL, method = c("score", "inclusion", "akaike"),
                                      higher_is_better = TRUE, level = c("variable", "term"),
                                      normalize = c("none", "sum", "max")) {
  scored <- NULL
  if (is.data.frame(candidates)) {
    columns <- intersect(c("score", "metric", "higher_is_better"), names(candidates))
    if (length(columns)) scored <- pack_table(candidates[columns])
  }
  entries <- candidate_entries(candidates, c("terms", "formula"))
  is_formula <- vapply(entries, is.call, logical(1))
  entries[is_formula] <- formula_texts(entries[is_formula])
  level <- one_of(level, c("variable", "term"))
  found <- ask(
    "weigh",
    candidates = c(pack_lists(entries), list(is_formula = as_doubles(is_formula))), scored = scored,
    scores = pack_column(scores, "scores"), method = one_of(method, c("score", "inclusion", "akaike")),
    higher_is_better = if (!missing(higher_is_better)) pack_value(higher_is_better %||% NA), level = level,
    normalize = one_of(normalize, c("none", "sum", "max"))
  )
  as_weights(unpack_table(found), level)
}

# As match.arg(), but a bad value is left for the core to refuse by name.
one_of <- function(value, choices) {
  if (length(value) > 1 && identical(value, choices[seq_along(value)])) value <- choices[1]
  if (rlang::is_string(value) && !is.na(pmatch(value, choices))) choices[pmatch(value, choices)] else pack_value(value)
}

as_weights <- function(table, level) {
  tibble::new_tibble(table, level = level, class = "beamsieve_weights")
}

candidate_entries <- function(candidates, columns, call = rlang::caller_env()) {
  if (is.data.frame(candidates)) {
    column <- intersect(columns, names(candidates))
    if (!length(column)) refuse("{.arg candidates} has no {.or {.code {columns}}} column.", call)
    candidates <- candidates[[column[1]]]
  }
  entries <- if (rlang::is_formula(candidates)) list(candidates) else as.list(candidates)
  is_valid <- function(entry) if (is.character(entry)) !anyNA(entry) else rlang::is_formula(entry)
  if (!length(entries) || !all(vapply(entries, is_valid, logical(1)))) {
    refuse("{.arg candidates} must hold at least one formula or vector of terms, and nothing else.", call)
  }
  unname(entries)
}
