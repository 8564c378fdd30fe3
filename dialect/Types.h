// The dialect and its types, with the questions that passes ask of them.
#pragma once

#include "support/DType.h"
#include "support/Limits.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"

#include "dialect/Dialect.h.inc"
#include "dialect/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/Types.h.inc"

namespace kiln::ir {

// The dialect is described in the plain data that every folder shares.
using namespace support;

mlir::Type typeOf(DType dtype, mlir::MLIRContext *context);
bool isElementType(mlir::Type type);
/// Whether this is a tile or a scalar, and not a tensor or a buffer.
inline bool isValueType(mlir::Type type) {
  return llvm::isa<TileType>(type) || isElementType(type);
}

// These take a tile or a scalar, which is treated as a tile with no axes.

mlir::Type elementOf(mlir::Type type);
DType dtypeOf(mlir::Type type);
llvm::ArrayRef<int64_t> shapeOf(mlir::Type type);
/// The same shape and layout, with another element type.
mlir::Type withElement(mlir::Type type, mlir::Type element);
/// The number of bits in an element's flat index.
unsigned indexBits(mlir::Type type);
inline int64_t elementCount(mlir::Type type) { return int64_t{1} << indexBits(type); }
/// The bits of the flat index that hold the coordinate on `axis`.
unsigned axisMask(mlir::Type type, unsigned axis);

} // namespace kiln::ir
