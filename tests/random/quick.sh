#!/usr/bin/env bash
# Runs COUNT random programs: quick.sh KILN_RANDOM COUNT [OPTION...]
# The seeds follow the commit, so each commit tries new programs and a second run repeats the first.
set -euo pipefail

# Outside a git checkout the seeds start at 1.
commit=$(git -C "$(dirname "${BASH_SOURCE[0]}")" rev-parse --verify HEAD 2>/dev/null) || commit=1
first=$((16#${commit:0:12}))
command=(env KILN_PASSES=verify "$1" --seeds "$first..$((first + $2 - 1))" "${@:3}")
echo "Random programs: ${command[*]}"
exec "${command[@]}"
