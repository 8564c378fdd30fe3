#!/usr/bin/env bash
# Builds an example in a project that gets Kiln through FetchContent, from this checkout's last
# commit, and runs it. That builds all of Kiln again, so it is run by hand and not by CTest.
#
#   from_git.sh [CMAKE_OPTION...]
set -euo pipefail
source=$(git -C "$(dirname "${BASH_SOURCE[0]}")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cp "$source/examples/jit_from_string.cpp" .
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(Engine LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(Kiln GIT_REPOSITORY "file://$source" GIT_TAG $(git -C "$source" rev-parse HEAD))
FetchContent_MakeAvailable(Kiln)
add_executable(engine jit_from_string.cpp)
target_link_libraries(engine PRIVATE Kiln::kiln)
END

cmake -S . -B build "$@"
cmake --build build --target engine --parallel "$(nproc)"
KILN_CACHE_DIR=$work/cache build/engine
