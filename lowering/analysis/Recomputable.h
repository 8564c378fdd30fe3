// Tiles that follow from scalars and from their elements' positions alone, as most indices do.
#pragma once

#include "dialect/TileBuilder.h"

#include "llvm/ADT/DenseMap.h"

namespace kiln::lowering {

/// Any thread can work out any element of such a tile. So it needs no layout of its own, and is
/// never converted: each use computes it afresh.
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

/// Builds scalar code for the element of a recomputable tile at a flat index.
mlir::Value buildElement(ir::TileBuilder &builder, mlir::Value tile, unsigned index);

/// Builds an elementwise operation like `op` on other operands, whose shape the result takes.
mlir::Value buildLike(ir::TileBuilder &builder, mlir::Operation *op, mlir::ValueRange operands);

} // namespace kiln::lowering
