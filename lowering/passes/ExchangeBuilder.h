// Builds the operations that move tiles between warps, through buffers in shared memory.
#pragma once

#include "dialect/TileBuilder.h"
#include "lowering/layout/SharedLayout.h"
#include "support/Machine.h"

namespace kiln::lowering {

class ExchangeBuilder : public ir::TileBuilder {
public:
  using Tiles = llvm::SmallVector<mlir::Value, 4>;

  /// Builds just before `op`, and names it in each location, so that a report can too.
  ExchangeBuilder(mlir::Operation *op, unsigned warpBits, const support::Machine &machine);

  const unsigned warpBits;
  const support::Machine &machine;

  Layout layoutOf(mlir::Value tile) const { return Layout::of(tile.getType(), warpBits); }
  /// The types of `tiles`, with another shape and layout.
  llvm::SmallVector<mlir::Type> typesLike(mlir::ValueRange tiles, llvm::ArrayRef<int64_t> shape,
                                          const Layout &layout);

  mlir::Value allocate(llvm::ArrayRef<int64_t> shape, mlir::Type element,
                       const SharedLayout *layout = nullptr);

  /// Tiles of one shape and layout, in another layout. They move together, so they share barriers.
  Tiles convert(mlir::ValueRange tiles, const Layout &wanted);
  /// The result of `slice`, by way of a buffer that holds no more than its box.
  mlir::Value sliceThroughBuffer(ir::SliceOp slice);

private:
  /// `writer` is the layout of the tiles' elements that are in the box, by their indices there.
  Tiles passThroughBuffers(mlir::ValueRange tiles, const Layout &writer,
                           llvm::ArrayRef<int64_t> shape, const Layout &reader,
                           mlir::DenseI64ArrayAttr box = {});
};

} // namespace kiln::lowering

#include "lowering/passes/ExpandOpInterface.h.inc"
