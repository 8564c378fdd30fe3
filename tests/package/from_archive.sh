#!/usr/bin/env bash
# Unpacks the CPack archive away from the checkout, and uses it with g++ as a user would: the
# examples through find_package, and the manual's programs through pkg-config.
#
#   from_archive.sh SOURCE_DIR BUILD_DIR
set -euo pipefail
source=$(realpath "$1")
build=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export KILN_CACHE_DIR=$work/cache

cpack --config "$build/CPackConfig.cmake" -B archive
mkdir kiln
tar -xzf archive/kiln-*.tar.gz -C kiln --strip-components=1

library=$(echo kiln/lib*/libkiln.so)
if nm -D --defined-only "$library" | grep -v -e ' kiln_' -e ' KILN_0$'; then
  echo "libkiln.so exports more than the C ABI" && exit 1
fi
if readelf -d "$library" | grep -E 'NEEDED.*(LLVM|MLIR|cuda)'; then
  echo "libkiln.so needs a library that its users may lack" && exit 1
fi
if ! readelf -d "$library" | grep -q 'SONAME.*\[libkiln\.so\.0\]'; then
  echo "the SONAME is not libkiln.so.0" && exit 1
fi
cmp "$source/LICENSE" kiln/share/doc/kiln/LICENSE
diff -r "$source/licenses" kiln/share/doc/kiln/licenses

# The first release's SONAME was libkiln.so. A program is linked against empty functions under that
# name, and then run on the installed library.
release=$source/tests/released/e35cd09
mkdir old
nm -D --defined-only "$library" | sed -nE 's/.* (kiln_\w+).*/void \1(void) {}/p' >old/empty.c
echo 'KILN_0 { global: kiln_*; };' >old/exports.map
gcc -shared -fPIC old/empty.c -Wl,-soname,libkiln.so,--version-script=old/exports.map -o old/libkiln.so
gcc -I "$release/include" "$release/program.c" -L old -lkiln -o old/program
[[ $(readelf -dV old/program) == *'[libkiln.so]'*KILN_0* ]]
LD_LIBRARY_PATH=$work/${library%/*} old/program "$release/kernels/scale.kiln"

# kiln-quantize is there, and finds the library beside it.
header='{"up_proj.weight":{"dtype":"F32","shape":[1,16],"data_offsets":[0,64]}}'
mkdir model
echo '{}' >model/config.json
{ printf '\x48\0\0\0\0\0\0\0%-72s' "$header" && head -c 64 /dev/zero; } >model/model.safetensors
kiln/bin/kiln-quantize --device cpu model -o packed/
grep -q W4A16_NVFP4 packed/hf_quant_config.json

cp -r "$source/examples" .
cmake -S examples -B build -DCMAKE_CXX_COMPILER=g++ -DCMAKE_PREFIX_PATH="$work/kiln" \
  -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" -DGPU_TARGETS=sm_90
cmake --build build
ctest --test-dir build --output-on-failure --no-tests=error

if ldd build/embedded_bundle | grep -F libkiln.so; then
  echo "embedded_bundle links the compiler" && exit 1
fi
mock=$build/tests/runtime/mock
if [[ -e $mock/libcuda.so.1 ]]; then
  # The mock runs nothing, but shows that an H100 would get the JIT's launches, and no others.
  launches() {
    LD_LIBRARY_PATH=$mock MOCK_GPUS=90:132:232448 MOCK_TRACE=1 "$1" 2>&1 >/dev/null | uniq
  }
  launches build/embedded_bundle | tee from_bundle
  launches build/embedded_bundle_jit | diff from_bundle -
  [[ $(grep -c 'for sm_90:' from_bundle) == 6 ]]
fi

# blocks LANGUAGE FILE...: the fenced code of those pages.
blocks() {
  awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside' "${@:2}"
}
# The first C++ block is a program, and the others continue its main.
{ blocks cpp "$source/docs/cpp.md" "$source/docs/cache.md" | sed '0,/^}$/{/^}$/d}'; echo '}'; } >manual.cpp
blocks c "$source/docs/cpp.md" >manual.c
read -ra flags < <(PKG_CONFIG_PATH=$(echo "$work"/kiln/lib*/pkgconfig) pkg-config --cflags --libs kiln)
g++ -std=c++17 -Wall -Wextra -Wpedantic -Werror manual.cpp "${flags[@]}" -o manual_cpp
gcc -std=c99 -Wall -Wextra -Wpedantic -Werror manual.c "${flags[@]}" -o manual_c
./manual_cpp
./manual_c

# The manual's engine with no compiler. It needs a GPU, or the mock of one.
mkdir engine
blocks kiln "$source/docs/bundles.md" >engine/norm.kiln
blocks cmake "$source/docs/bundles.md" >engine/CMakeLists.txt
blocks cpp "$source/docs/bundles.md" >engine/engine.cpp
cmake -S engine -B "engine/a build" -DCMAKE_CXX_COMPILER=g++ -DCMAKE_PREFIX_PATH="$work/kiln"
cmake --build "engine/a build"
if [[ -e $mock/libcuda.so.1 ]]; then
  LD_LIBRARY_PATH=$mock "engine/a build/engine"
fi
