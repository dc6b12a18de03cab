# The core says which families there are.
known_families <- function(call = rlang::caller_env()) {
  the$families <- the$families %||% lapply(ask("families", call = call), unlist)
  the$families
}

family_name <- function(family, call) {
  if (is.function(family)) family <- family()
  if (!inherits(family, "family")) {
    return(family)
  }
  objects <- known_families(call)$objects
  written <- sprintf("%s(\"%s\")", family$family, family$link)
  if (!written %in% names(objects)) {
    refuse(c(
      "As a family object, {.arg family} must be {.or {.code {names(objects)}}}.",
      i = "Other families go by name, as {.val negative_binomial} and {.val ordinal} do."
    ), call)
  }
  objects[[written]]
}

read_family <- function(family, response, call) {
  known <- known_families(call)
  is_survival <- inherits(response, "Surv")
  target <- if (is_survival) "survival" else if (is.numeric(response)) "number" else "classes"
  family <- family_name(family, call)
  if (is_trials(response)) {
    if (!is.null(family) && !rlang::is_string(family, known$defaults[c("classes", "trials")])) {
      refuse("With {.code cbind(events, failures)}, {.arg family} must be {.val {known$defaults[['classes']]}}.", call)
    }
    return(known$defaults[["trials"]])
  }
  family <- family %||% known$defaults[[target]]
  choices <- names(known$targets)[known$targets != "trials"]
  if (!rlang::is_string(family, choices)) refuse("{.arg family} must be one of {.or {.val {choices}}}.", call)
  is_known <- !is_survival || attr(response, "type") %in% c("right", "counting")
  if (is_survival != (known$targets[[family]] == "survival") || !is_known) {
    times <- "{.code Surv(time, status)} or {.code Surv(start, stop, status)}"
    problem <- "{.arg family} {.val {known$defaults[['survival']]}} goes with right-censored times: "
    is_multistate <- is_survival && attr(response, "type") %in% c("mright", "mcounting")
    hint <- if (is_multistate) "A factor as the status gives several states. Compare it with the event's level."
    refuse(c(paste0(problem, times, "."), i = hint), call)
  }
  family
}

is_trials <- function(response) is.matrix(response) && ncol(response) == 2 && !inherits(response, "Surv")

# A fit from before format version 5 does not record its kind of target.
is_survival <- function(fit) identical(fit[["kind"]] %||% if (fit$family == "cox") "survival", "survival")

has_several_outputs <- function(fit) is.matrix(fit$coefficients)

has_several_classes <- function(fit) length(fit$classes) > 2
