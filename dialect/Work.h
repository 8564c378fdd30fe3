// Rough instruction counts, which bound a kernel's size and weigh one way of compiling it against
// another.
#pragma once

#include <cstdint>

namespace mlir {
class Operation;
} // namespace mlir

namespace kiln::ir {

/// About how many instructions an elementwise operation takes for each element; 0 for any other.
unsigned instructionsPerElement(mlir::Operation *op);

/// About how long one thread's code for `op` and all within it will be, before layouts are known.
/// It errs on the high side, so that it bounds the time and memory of a compile.
int64_t codeLength(mlir::Operation *op, unsigned warps);

/// The warps of a program whose schedule names none.
unsigned defaultWarps(mlir::Operation *kernel);

} // namespace kiln::ir
