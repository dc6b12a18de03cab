skip_without_python()

draw <- "library(beamsieve); invisible(sample_candidate_formulas('a', n = 1))"

test_that("an active environment is used when RETICULATE_PYTHON is not set", {
  skip_on_os("windows")
  prefix <- reticulate::import("sys")$prefix
  shown <- in_new_process(
    c(draw, "cat(reticulate::import('sys')$prefix)"),
    c(RETICULATE_PYTHON = NA, VIRTUAL_ENV = NA, CONDA_PREFIX = prefix)
  )
  expect_identical(normalizePath(shown), normalizePath(prefix))
})

test_that("use_python() outranks an active environment", {
  skip_on_os("windows")
  python <- reticulate::import("sys")$executable
  chosen <- withr::local_tempdir()
  system2(python, c("-m", "venv", "--system-site-packages", "--without-pip", chosen))
  shown <- in_new_process(
    c(sprintf("reticulate::use_python('%s/bin/python', required = TRUE)", chosen), draw, "cat(reticulate::py_exe())"),
    c(RETICULATE_PYTHON = NA, VIRTUAL_ENV = NA, CONDA_PREFIX = reticulate::import("sys")$prefix)
  )
  expect_match(shown, basename(chosen), fixed = TRUE)
})

test_that("a Python that cannot be used gives one message with the fix", {
  shown <- paste(in_new_process(draw, c(RETICULATE_PYTHON = tempfile())), collapse = " ")
  expect_match(shown, "needs Python 3.10.*pip install numpy")
})

test_that("an interrupt stops a long run and leaves the session usable", {
  skip_on_os("windows")
  shown <- in_new_process(c(
    "library(beamsieve); fit <- beamsieve(Volume ~ ., trees)",
    "system(sprintf('(sleep 1; kill -INT %d)', Sys.getpid()), wait = FALSE)",
    "cat(tryCatch(stability_report(fit, 5000, progress = FALSE), interrupt = function(e) 'stopped'))",
    "cat('', length(predict(fit, trees)))"
  ))
  expect_match(paste(shown, collapse = ""), "stopped 31")
})
