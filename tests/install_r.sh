#!/bin/sh
# Installs the R package in $1/library, from a clean copy in $1/beamsieve. R would otherwise pack the environments too.
set -eu
unset PYTHONPATH
mkdir -p "$1/beamsieve" "$1/library"
git ls-files --cached --others --exclude-standard | while read -r file; do [ ! -e "$file" ] || echo "$file"; done |
  tar -cf - -T - | tar -xf - -C "$1/beamsieve"
R CMD INSTALL --library="$1/library" "$1/beamsieve"
