#!/usr/bin/env bash
# Holds libkiln_runtime to its size, to having no part of the compiler, and to libkiln's whole ABI.
#
#   small_library.sh LIBKILN_RUNTIME LIBKILN
set -euo pipefail
small=$1 full=$2
stripped=$(mktemp)
trap 'rm -f "$stripped"' EXIT

fail() { echo "$*" >&2 && exit 1; }

strip -o "$stripped" "$small"
size=$(stat -c %s "$stripped")
echo "libkiln_runtime has $size bytes, stripped"
((size <= 3000000)) || fail "that is more than 3 MB"

# Each pattern must match in the full library, or its absence from the small one would prove nothing.
symbols=$(nm -C "$small")
all_symbols=$(nm -C "$full")
for part in 'mlir::' 'llvm::Module::' 'llvm::MCStreamer' 'llvm::orc::' 'NVPTX' 'kiln::frontend::' \
  'kiln::lowering::' 'kiln::codegen::' 'kiln::ir::' 'JitSource'; do
  grep -qF "$part" <<<"$all_symbols" || fail "libkiln has no symbol with '$part'"
  ! grep -F -m3 "$part" <<<"$symbols" || fail "libkiln_runtime has a part of the compiler"
done

exports() { nm -D --defined-only --format=just-symbols "$1"; }
diff <(exports "$full") <(exports "$small") || fail "the libraries export different functions"
