#!/bin/sh
# What `./dev test` checks in the full environment. Arguments go to pytest.
set -eu
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 LC_ALL=C.UTF-8

ruff check .
ruff format --check .

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
sh tests/install_r.sh "$scratch"
export R_LIBS="$scratch/library"

check_python() {
  mypy
  lint-imports --no-cache
  python docs/write_r_options.py | diff r-wrapper/options.R - || { echo "Run ./dev docs" >&2; exit 1; }
}

without_python() { env -u RETICULATE_PYTHON -u CONDA_PREFIX -u VIRTUAL_ENV "$@"; }

check_r() (
  unset PYTHONPATH
  cd "$scratch/beamsieve"
  Rscript -e 'found <- lapply(c("r-wrapper", "tests", "vignettes", "benchmarks", "docs"), lintr::lint_dir)
              for (lints in found) print(lints)
              quit(status = any(lengths(found) > 0))'
  Rscript -e 'roxygen2::roxygenise(load_code = "source")'
  for generated in NAMESPACE man; do
    diff -r "$OLDPWD/$generated" "$generated" || { echo "Run ./dev docs" >&2; exit 1; }
  done
  cd "$scratch"
  # The vignettes' code runs only where there is Python, and here only once: in the site.
  without_python R CMD build beamsieve
  # An empty local repository and these settings keep the check off the network.
  mkdir -p repository/src/contrib && touch repository/src/contrib/PACKAGES
  echo "options(repos = c(CRAN = 'file://$scratch/repository'))" > profile.R
  export R_PROFILE_USER="$scratch/profile.R" _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false
  export _R_CHECK_TESTS_NLINES_=0
  as_cran() {
    "$@" --as-cran --no-manual beamsieve_*.tar.gz
    # Two notes are expected: the folders `python` and `r-wrapper`, and the time that an example takes to start Python.
    ! grep -E '^Status: .*(ERROR|WARNING)| NOTE$' beamsieve.Rcheck/00check.log |
      grep -vE '^Status: 1 NOTE$|^\* checking (top-level files|examples) '
  }
  as_cran env NOT_CRAN=true R CMD check --no-vignettes
  grep '^\[ FAIL 0 .* SKIP 0 ' beamsieve.Rcheck/tests/testthat.Rout
  as_cran without_python _R_CHECK_USE_CODETOOLS_=false R CMD check  # the first check has read the code
  grep '^\[ FAIL 0 .* PASS 0 ' beamsieve.Rcheck/tests/testthat.Rout
)

# These use one core, so they run beside the Python tests.
(check_python; check_r; python docs/build_site.py "$scratch/site") > "$scratch/beside.log" 2>&1 &
status=0
pytest --numprocesses 2 --dist loadfile "$@" || status=1
wait $! || status=1
cat "$scratch/beside.log"
exit $status
