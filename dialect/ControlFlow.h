// The parts of `scf` that a kernel may use, and how values pass through them.
#pragma once

#include "dialect/Types.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::ir {

inline bool isLoop(mlir::Operation *op) {
  return llvm::isa<mlir::scf::ForOp, mlir::scf::WhileOp>(op);
}
inline bool isControlFlow(mlir::Operation *op) {
  return isLoop(op) || llvm::isa<mlir::scf::IfOp>(op);
}

/// The block arguments and results that `use` may become, if it enters or leaves a loop or a
/// branch. Empty for any other use, such as a bound or a condition.
llvm::SmallVector<mlir::Value, 2> forwardedTo(mlir::OpOperand &use);

/// The number of loops around `op`.
unsigned loopDepth(mlir::Operation *op);

/// Marks a branch whose first side is for full tiles, and whose second is for the tail.
void markTail(mlir::scf::IfOp branch, Tail tail);
/// How often the second side of a marked branch runs. Empty for any other operation.
std::optional<Tail> tailOf(mlir::Operation *branch);
/// Whether `op` runs only for tiles that are not full.
bool isInTail(mlir::Operation *op);

/// Marks a loop whose iterations are programs of the source, and so cannot meet in a tensor.
void markProgramLoop(mlir::scf::ForOp loop);
bool isProgramLoop(mlir::Operation *op);

} // namespace kiln::ir
