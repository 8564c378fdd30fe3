# Sourced by build.sh: makes the conda-forge environments that the packages are built with.

# Clang and LLVM must be one release, since they share a library. GCC's is the one that built LLVM.
llvm_version=22.1.0
toolchain_packages=("clangxx=$llvm_version" "lld=$llvm_version" "llvmdev=$llvm_version"
  libgcc-devel_linux-64=14 libstdcxx-devel_linux-64=14 sysroot_linux-64=2.28
  ccache 'cmake>=3.26' ninja python=3.12 zlib zstd-static)
channel=(--override-channels --channel conda-forge)

find_conda() {
  for conda in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    command -v "$conda" >/dev/null && return
  done
  fail "package takes its compiler and LLVM from conda-forge, but found no micromamba, mamba or conda"
}

# provide PREFIX FINISH PACKAGE...: makes an environment and calls FINISH on it, unless that was done
# in this very place with the same packages.
provide() {
  local prefix=$1 finish=$2 recipe
  shift 2
  recipe="$prefix $* $(cat "$here/requirements.txt")"
  [[ -f $prefix/recipe && $(<"$prefix/recipe") == "$recipe" ]] && return
  find_conda
  say "Installing into ${prefix#"$root"/}: $*"
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" "${channel[@]}" "$@"
  "$finish" "$prefix"
  printf '%s\n' "$recipe" >"$prefix/recipe"
}

# Kiln links MLIR's archives alone, so the package is installed by its address, which leaves out its
# dependency on the shared libraries; not every mirror has those. MLIR's CMake files ask only that
# they exist, and an empty file cannot be linked by mistake.
add_mlir() {
  local address library
  address=$("$conda" search --json "${channel[@]}" "mlir=$llvm_version" |
    sed -nE 's/.*"url": *"([^"]+)".*/\1/p' | sort | tail -n 1) || address=
  [[ -n $address ]] || fail "'$conda search' found no mlir $llvm_version in conda-forge"
  "$conda" install --yes --quiet --prefix "$1" "$address"
  grep -ohE '/lib/lib\w+\.so[.0-9]*' "$1"/lib/cmake/mlir/MLIRTargets-*.cmake | while read -r library; do
    [[ -e $1$library ]] || touch "$1$library"
  done
}

add_wheel_tools() {
  "$1/bin/python" -m pip install --quiet --requirement "$here/requirements.txt"
}
