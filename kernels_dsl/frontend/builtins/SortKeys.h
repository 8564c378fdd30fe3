// Turns elements into integers that compare as the elements sort, with their positions if need be.
#pragma once

#include "dialect/TileBuilder.h"

namespace kiln::frontend {

/// One integer tile, or two that compare as a pair, the first before the second.
using Keys = llvm::SmallVector<mlir::Value, 2>;

/// Keys have the order of `minimum`, with NaN as the largest. A *tag* of some bits may follow each
/// one, and decides between equal elements. It goes in the cheapest place that loses nothing: the
/// key's own spare bits, the lower half of 64 bits, or a second tile.
class KeyFormat {
public:
  /// For the elements of `tile`. The keys of no other tile need fit.
  KeyFormat(ir::TileBuilder &builder, mlir::Value tile, unsigned tagBits = 0);

  mlir::Value bareKeysOf(mlir::Value elements) const;
  /// `tags` is a tile of `i32`.
  Keys tagged(mlir::Value bareKeys, mlir::Value tags) const;
  mlir::Value elementsOf(const Keys &keys) const;
  mlir::Value tagsOf(const Keys &keys) const;

private:
  mlir::Value flipNegatives(mlir::Value bits) const;

  ir::TileBuilder &builder;
  support::DType element;
  support::DType bare;   ///< Of a key with no tag.
  support::DType packed; ///< Of the first tile of `Keys`.
  unsigned shift = 0;    ///< From the one to the other.
  int64_t tagMask;
  bool isTagApart = false;
  bool mayBeNegative;
};

} // namespace kiln::frontend
