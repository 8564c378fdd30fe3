// Sees where a `kiln.pack` gathers casts from `f32`, which a GPU can do several at a time.
#pragma once

#include "dialect/Ops.h"

namespace kiln::codegen {

/// The `f32` that `value` is a cast of, or null.
mlir::Value singleBehind(mlir::Value value);

struct PackedCasts {
  llvm::SmallVector<mlir::Value> singles; ///< The one that ends up lowest comes first.
  support::DType dtype;
};

std::optional<PackedCasts> findPackedCasts(ir::PackOp pack);

} // namespace kiln::codegen
