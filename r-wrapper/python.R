the <- new.env(parent = emptyenv())

python_requirements <- c("numpy>=1.26.1", "scipy>=1.12", "pandas>=2.1", "joblib>=1.4", "threadpoolctl>=3.1")
python_modules <- sub(">=.*", "", python_requirements)

.onLoad <- function(libname, pkgname) {
  # Only a declaration: Python starts at the first call that needs it.
  reticulate::py_require(python_requirements, python_version = ">=3.10")
  # parsnip takes a second to load, so the engine waits until something else wants it.
  if (isNamespaceLoaded("parsnip")) register_engines()
  setHook(packageEvent("parsnip", "onLoad"), register_engines)
}

has_requirements <- function(python) {
  modules <- paste0("'", python_modules, "'", collapse = ", ")
  code <- sprintf(
    "import sys, importlib.util as u; sys.exit(sys.version_info < (3, 10) or not all(map(u.find_spec, [%s])))",
    modules
  )
  file.exists(python) && system2(python, c("-c", shQuote(code)), stdout = FALSE, stderr = FALSE) == 0
}

# reticulate overlooks an activated conda environment.
active_python <- function() {
  roots <- Sys.getenv(c("VIRTUAL_ENV", "CONDA_PREFIX"))
  inside <- c("bin/python", "Scripts/python.exe", "python.exe")
  Find(has_requirements, t(outer(roots[nzchar(roots)], inside, file.path)))
}

start_python <- function() {
  if (!reticulate::py_available() && !nzchar(Sys.getenv("RETICULATE_PYTHON"))) {
    python <- active_python()
    # use_python() warns before it would replace the user's own choice, which leaving at the warning preserves.
    if (!is.null(python)) tryCatch(reticulate::use_python(python, required = TRUE), warning = identity)
  }
  # The path stays on sys.path, where worker processes look for the core too.
  path <- reticulate::py_get_attr(reticulate::import("sys", convert = FALSE), "path")
  path$insert(0L, system.file("python", package = "beamsieve", mustWork = TRUE))
  bridge <- reticulate::import("beamsieve.bridge")
  reg.finalizer(the, function(the) bridge$close(), onexit = TRUE)
  bridge$call
}

first_line <- function(problem) sub("\n.*", "", conditionMessage(problem))

core <- function(call) {
  if (is.null(the$core)) {
    the$core <- tryCatch(suppressMessages(start_python()), error = function(problem) {
      cli::cli_abort(
        c(
          "beamsieve needs Python 3.10 or later with a few packages, and could not start one.",
          x = "{first_line(problem)}",
          i = "Run {.code python -m pip install {paste(python_modules, collapse = ' ')}}, then restart R with
               {.envvar RETICULATE_PYTHON} set to that Python."
        ),
        class = c("beamsieve_python_error", "beamsieve_error"), call = call
      )
    })
  }
  the$core
}

# Runs one command of the core, and signals its warnings and its error as R conditions.
ask <- function(command, ..., call = rlang::caller_env()) {
  reply <- core(call)(command, list(...))
  for (condition in reply$warnings) {
    rlang::warn(condition$message, class = condition$classes)
  }
  if (!is.null(reply$error)) {
    error <- reply$error
    rlang::abort(error$message, class = error$classes, argument = error$argument, column = error$column, call = call)
  }
  reply$value
}

# `argument` is by default the first that the template marks with `.arg`.
refuse <- function(message, call = rlang::caller_env(), argument = NULL, column = NULL, envir = parent.frame()) {
  argument <- argument %||% regmatches(message[1], regexpr("(?<=\\{\\.arg )[\\w.]+", message[1], perl = TRUE))
  if (!length(argument)) argument <- NULL
  classes <- c("beamsieve_input_error", "beamsieve_error")
  cli::cli_abort(message, class = classes, argument = argument, column = column, call = call, .envir = envir)
}

refuse_dots <- function(..., call = rlang::caller_env()) {
  if (...length()) {
    names <- rlang::names2(rlang::enexprs(...))
    if (!all(nzchar(names))) refuse("Too many unnamed arguments.", call, "...")
    refuse("Unknown argument{?s} {.arg {names}}.", call, names[1])
  }
}
