// Tiles that follow from scalars and from their elements' positions alone, as most indices do.
#pragma once

#include "dialect/Ops.h"

#include "llvm/ADT/DenseMap.h"

namespace kiln::lowering {

/// Any thread can work out any element of such a tile. So it needs no layout of its own, and is
/// never converted: each use computes it afresh, which is rematerialisation.
class RecomputableTiles {
public:
  explicit RecomputableTiles(ir::KernelOp kernel);

  bool contains(mlir::Value value) const { return depths.contains(value); }
  bool contains(mlir::Operation *op) const {
    return op->getNumResults() == 1 && contains(op->getResult(0));
  }

private:
  llvm::DenseMap<mlir::Value, unsigned> depths;
};

} // namespace kiln::lowering
