// Follows values through structured control flow.
#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::lowering {

/// The block arguments and results that `use` may become, if it enters or leaves a loop or a
/// branch of `scf`. Empty for any other use.
llvm::SmallVector<mlir::Value, 2> forwardedTo(mlir::OpOperand &use);

/// Whether `op` runs only for tiles that are not full.
bool isInTail(mlir::Operation *op);

/// The `for` loops in `kernel` that load tiles, and hold no other loop.
llvm::SmallVector<mlir::scf::ForOp> findStreamingLoops(mlir::Operation *kernel);

/// The number of loops around `op`.
unsigned loopDepth(mlir::Operation *op);

} // namespace kiln::lowering
