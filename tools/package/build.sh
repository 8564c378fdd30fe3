#!/usr/bin/env bash
# `tools/dev package`: builds the archive and the wheels for glibc 2.28, and moves them to dist/ once
# they pass check.py and run. The wheels are built around the archive's library.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
root=${here%/tools/package}
work=$root/build-package
toolchain=$work/toolchain
sysroot=$toolchain/x86_64-conda-linux-gnu/sysroot
stage=$work/stage
pythons=(3.10 3.11 3.12) # The last one's wheel has the stable ABI, and serves all later ones.

say() { printf '==> %s\n' "$*"; }
fail() {
  printf 'tools/dev: error: %s\n' "$*" >&2
  exit 1
}

# shellcheck source=toolchain.sh
source "$here/toolchain.sh"

finish_toolchain() {
  add_mlir "$toolchain"
  rm -rf "$work/build" # Conda's files keep their old times, so Ninja would not see the change.
}

use_toolchain() {
  unset CPATH CPLUS_INCLUDE_PATH C_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH LD_RUN_PATH LDFLAGS \
    CMAKE_ARGS CMAKE_TOOLCHAIN_FILE
  export PATH=$toolchain/bin:$PATH CC=$toolchain/bin/clang CXX=$toolchain/bin/clang++
  # conda-forge's default configuration would add an RPATH into the environment.
  export CFLAGS="--no-default-config --sysroot=$sysroot"
  export CXXFLAGS=$CFLAGS CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=${KILN_JOBS:-$(nproc)}
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_COMPILERCHECK='%compiler% -dumpversion'
}

build_archive() {
  say "Building the archive"
  cmake -S "$root" -B "$work/build" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG" "-DCMAKE_PREFIX_PATH=$toolchain" \
    "-DMLIR_DIR=$toolchain/lib/cmake/mlir" -DCMAKE_INSTALL_LIBDIR=lib \
    -DKILN_PORTABLE=ON -DKILN_BUILD_TESTS=OFF
  cmake --build "$work/build"
  cpack --config "$work/build/CPackConfig.cmake" -B "$stage/cpack"
  mv "$stage"/cpack/*.tar.gz "$stage/dist"
  tar -xzf "$stage"/dist/*.tar.gz -C "$stage/kiln" --strip-components=1
}

# build_wheel PYTHON-VERSION: leaves it in $stage/VERSION/repaired.
build_wheel() {
  local PATH=$work/python$1/bin:$PATH folder=$stage/$1
  say "Building the wheel for Python $1"
  KILN_LIBRARY=$stage/kiln/lib/libkiln.so LDFLAGS="-fuse-ld=lld -static-libstdc++ -Wl,--as-needed" \
    python -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir "$folder" \
    --config-settings "build-dir=$folder/build" "$root"
  auditwheel repair --plat manylinux_2_28_x86_64 --only-plat --wheel-dir "$folder/repaired" \
    "$folder"/*.whl
  cp "$folder"/repaired/*.whl "$stage/dist"
}

# as_user COMMAND...: with nothing of the build in its environment, and an empty cache.
as_user() {
  rm -rf "$stage/cache"
  env -i -C "$stage" KILN_CACHE_DIR="$stage/cache" "$@"
}

# try_tool COMMAND...: compiles and runs a kernel with that `kiln`.
try_tool() {
  local printed
  printed=$(as_user "$@" run --device cpu "$here/double.kiln" x=21 --shape N=2)
  [[ $printed == *'[42, 42]'* ]] || fail "'$*' printed: $printed"
}

try_archive() {
  say "Running the archive on glibc 2.28"
  mkdir "$stage/unwinder"
  cp "$toolchain/lib/libgcc_s.so.1" "$stage/unwinder"
  try_tool "$sysroot/lib64/ld-linux-x86-64.so.2" --inhibit-cache \
    --library-path "$sysroot/lib64:$stage/unwinder" "$stage/kiln/bin/kiln"
}

# try_wheel PYTHON-VERSION
try_wheel() {
  local venv=$stage/$1/venv
  say "Running the wheel in a new environment of Python $1"
  "$work/python$1/bin/python" -m venv "$venv"
  "$venv/bin/pip" install --quiet --no-index "$stage/$1"/repaired/*.whl
  try_tool "$venv/bin/kiln"
  as_user "$venv/bin/kiln-quantize" --help >/dev/null
  as_user "$venv/bin/python" -c 'import kiln; kiln.Module.from_library("q8_0")'
}

[[ $(uname -sm) == "Linux x86_64" ]] || fail "package needs Linux on x86-64, and this is $(uname -sm)"
unset PYTHONPATH PYTHONHOME
export PYTHONNOUSERSITE=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

provide "$toolchain" finish_toolchain "${toolchain_packages[@]}"
for python in "${pythons[@]}"; do
  provide "$work/python$python" add_wheel_tools "python=$python" pip
done
use_toolchain

rm -rf "$stage"
mkdir -p "$stage/dist" "$stage/kiln"
build_archive
try_archive
for python in "${pythons[@]}"; do
  build_wheel "$python"
  try_wheel "$python"
done
say "Checking the packages"
python "$here/check.py" "$stage"/dist/*

mkdir -p "$root/dist"
mv "$stage"/dist/* "$root/dist"
rm -rf "$stage"
say "They are in dist/"
