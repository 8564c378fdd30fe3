// Which loops stream through memory, and how often an operation runs.
#pragma once

#include "dialect/ControlFlow.h"
#include "dialect/Ops.h"
#include "support/Machine.h"

namespace kiln::lowering {

/// The `for` loops in `kernel` that load tiles, and hold no other loop. Passes copy their bodies,
/// so a kernel that is very long already has none.
llvm::SmallVector<mlir::scf::ForOp> findStreamingLoops(ir::KernelOp kernel);

/// A guess at how often `op` runs in one program.
double frequencyOf(mlir::Operation *op, const support::Costs &costs);

} // namespace kiln::lowering
