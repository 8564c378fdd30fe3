// The report's account of a kernel's accesses.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Report.h"

namespace kiln::lowering {

/// Of a kernel with layouts: how wide each load, store and atomic will be, and why.
std::vector<AccessReport> describeAccesses(ir::KernelOp kernel);

SourcePosition positionOf(mlir::Operation *op);

} // namespace kiln::lowering
