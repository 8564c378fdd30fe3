// From tiles with layouts to the program of one thread.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Options.h"
#include "lowering/passes/Report.h"

namespace kiln::lowering {

/// Replaces each tile with the registers that one thread holds of it, each access with
/// instructions, and each movement between lanes with shuffles. It adds no barrier.
mlir::LogicalResult distribute(ir::KernelOp kernel, const Options &options, Report &report);

} // namespace kiln::lowering
