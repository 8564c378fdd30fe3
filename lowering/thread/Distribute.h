// From tiles with layouts to the program of one thread.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Report.h"

namespace kiln::lowering {

/// Replaces each tile with the registers that one thread holds of it, each tensor access with
/// instructions, and each movement between threads with shuffles or shared memory.
void distribute(ir::KernelOp kernel, Report &report);

} // namespace kiln::lowering
