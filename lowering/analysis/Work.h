// Rough instruction counts, for passes that weigh one way of compiling against another.
#pragma once

namespace mlir {
class Operation;
} // namespace mlir

namespace kiln::lowering {

/// About how many instructions an elementwise operation takes for each element; 0 for any other.
unsigned instructionsPerElement(mlir::Operation *op);

} // namespace kiln::lowering
