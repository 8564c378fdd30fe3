// Evaluates an integer or `bool` tile when compiling, element by element, as far as it can be.
#pragma once

#include "dialect/Ops.h"
#include "lowering/layout/Bits.h"

#include <optional>

namespace kiln::lowering {

/// The bits of each element that are the same in every run. Those of `arange(64) ^ 5` are all
/// known. Of `(arange(64) & 32) | (x & 31)`, all but the lowest five are, whatever `x` is.
///
/// Elements and `unknown` are extended to 64 bits, as their type says.
struct KnownBits {
  /// One for each element, or one for all. Each is 0 on the unknown bits.
  llvm::SmallVector<uint64_t, 1> elements = {0};
  uint64_t unknown = 0;

  uint64_t operator[](IndexBits index) const {
    return elements[index.value() & (elements.size() - 1)];
  }
};

/// This looks only at the operations behind `value`, so it needs no analysis of the kernel.
KnownBits knownBitsOf(mlir::Value value);

/// The elements of a tile that depends on nothing but constants and positions.
std::optional<KnownBits> evaluateConstantTile(mlir::Value tile);

} // namespace kiln::lowering
