#!/bin/sh
# Everything that `./dev test` checks. Arguments go to pytest.
set -eu
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 LC_ALL=C.UTF-8

ruff check .
ruff format --check .
mypy
lint-imports --no-cache
python docs/write_r_options.py | diff r-wrapper/options.R - || { echo "Run ./dev docs" >&2; exit 1; }

# R builds from a clean copy, because it would otherwise pack the environments too.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/beamsieve" "$scratch/library"
git ls-files --cached --others --exclude-standard | tar -cf - --ignore-failed-read -T - | tar -xf - -C "$scratch/beamsieve"
export R_LIBS="$scratch/library"
(
  unset PYTHONPATH
  cd "$scratch"
  R CMD INSTALL --library=library beamsieve
  cd beamsieve
  Rscript -e 'found <- lapply(c("r-wrapper", "tests", "vignettes", "benchmarks"), lintr::lint_dir)
              for (lints in found) print(lints)
              quit(status = any(lengths(found) > 0))'
  Rscript -e 'roxygen2::roxygenise(load_code = "source")'
)
for generated in NAMESPACE man; do
  diff -r "$generated" "$scratch/beamsieve/$generated" || { echo "Run ./dev docs" >&2; exit 1; }
done
(
  unset PYTHONPATH
  cd "$scratch"
  R CMD build beamsieve
  # An empty local repository keeps the check off the network.
  mkdir -p repository/src/contrib && touch repository/src/contrib/PACKAGES
  echo "options(repos = c(CRAN = 'file://$scratch/repository'))" > profile.R
  R_PROFILE_USER="$scratch/profile.R" _R_CHECK_TESTS_NLINES_=0 R CMD check --no-manual beamsieve_*.tar.gz
  grep -q '^Status: OK' beamsieve.Rcheck/00check.log
  grep '^\[ FAIL' beamsieve.Rcheck/tests/testthat.Rout | tail -n 1
)

pytest --numprocesses 2 --dist loadfile "$@"
