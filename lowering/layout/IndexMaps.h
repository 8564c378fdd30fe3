// What each operation on shapes does to the bits of a flat index.
#pragma once

#include "dialect/Ops.h"
#include "lowering/layout/Layout.h"

namespace kiln::lowering {

/// The bits of the flat index that hold the coordinate on `axis`.
inline IndexBits bitsOfAxis(mlir::Type tile, unsigned axis) {
  return IndexBits(ir::axisMask(tile, axis));
}

/// Element `i` of a rearranged tile is element `map(i) ^ offset` of its input.
struct Rearrangement {
  IndexMap map;
  IndexBits offset = {};

  /// Of an operation with the trait `Rearranges`.
  static Rearrangement of(mlir::Operation *op);
  /// From the tile that a buffer stands for to the value that is stored.
  static Rearrangement ofBox(ir::SharedStoreOp store);
};

} // namespace kiln::lowering
