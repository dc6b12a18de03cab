# A test run must never download a Python. `tests/run.sh` fails if anything is skipped.
skip_without_python <- function() {
  chosen <- Sys.getenv("RETICULATE_PYTHON")
  has_python <- if (nzchar(chosen)) has_requirements(chosen) else !is.null(active_python())
  testthat::skip_if_not(has_python, "no Python with the core's packages")
}
