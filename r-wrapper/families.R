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
    refuse("As a family object, {.arg family} must be {.or {.code {names(objects)}}}.", call)
  }
  objects[[written]]
}

read_family <- function(family, response, call) {
  known <- known_families(call)
  is_survival <- inherits(response, "Surv")
  target <- if (is_survival) "survival" else if (is.numeric(response)) "number" else "classes"
  family <- family_name(family, call) %||% known$defaults[[target]]
  if (!rlang::is_string(family, names(known$targets))) {
    refuse("{.arg family} must be one of {.or {.val {names(known$targets)}}}.", call)
  }
  if (is_survival != (known$targets[[family]] == "survival") || (is_survival && attr(response, "type") != "right")) {
    refuse("{.arg family} {.val {known$defaults[['survival']]}} goes with right-censored {.fn Surv} times.", call)
  }
  family
}

# Only a survival model has no intercept, since its baseline hazard takes that part.
is_survival <- function(fit) is.null(fit[["errors"]]) && !"(Intercept)" %in% colnames(rbind(fit$coefficients))

has_several_outputs <- function(fit) is.matrix(fit$coefficients)
