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

/// The warps that suit a kernel's largest tile. Where its schedule names none, a long kernel gets
/// at least these, so they bound a thread's code.
unsigned warpsForLargestTile(mlir::Operation *kernel);

} // namespace kiln::ir
