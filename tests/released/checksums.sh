#!/usr/bin/env bash
# Prints the checksum of each file of a release's folder. Given a list that it printed before, it
# fails instead if a file was edited, added or removed since.
#
#   checksums.sh FOLDER [LIST]
set -euo pipefail

checksums() {
  (cd "$1" && find . -type f -not -path '*/__pycache__/*' | LC_ALL=C sort | xargs -d '\n' sha256sum)
}

if (($# == 1)); then
  checksums "$1"
elif ! checksums "$1" | diff "$2" -; then
  echo "$1 has changed, but what was written against a release is never edited" >&2
  exit 1
fi
