// What the IR says of a kernel's teams. SpreadOps.td says what a team is.
#pragma once

#include "dialect/Ops.h"
#include "support/Teams.h"

namespace kiln::ir {

/// From the kernel's attributes, once its warps are chosen. The bytes are 0 until allocated.
Teams teamsOf(KernelOp kernel);

/// Whether the kernel has a `kiln.spread`, or the loop that one became.
bool hasSpreadLoop(KernelOp kernel);

/// Whether `op` is the `scf.for` that a `kiln.spread` became, which steps by the number of teams.
bool isSpreadLoop(mlir::Operation *op);

} // namespace kiln::ir
