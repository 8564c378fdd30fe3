// Checks that the verifiers of several families of operations share.
#pragma once

#include "dialect/Ops.h"

namespace kiln::ir {

mlir::LogicalResult verifyShape(mlir::Operation *op, mlir::Type result,
                                llvm::ArrayRef<int64_t> shape, mlir::Type element);
mlir::LogicalResult verifyAxis(mlir::Operation *op, mlir::Type tile, int64_t axis);

/// Whether a box at `offsets` lies inside `whole`, aligned to its own size.
bool isAlignedBox(llvm::ArrayRef<int64_t> whole, llvm::ArrayRef<int64_t> box,
                  llvm::ArrayRef<int64_t> offsets);

/// Checks the result of picking along `axis` from an array of `shape`.
mlir::LogicalResult verifyTake(mlir::Operation *op, llvm::ArrayRef<int64_t> shape,
                               mlir::Type element, unsigned axis);

/// Checks that `values`, at their `places`, fill `capacity` elements.
mlir::LogicalResult verifyPlaces(mlir::Operation *op, mlir::TypeRange values,
                                 mlir::ArrayAttr places, mlir::Type element, int64_t capacity);

} // namespace kiln::ir
