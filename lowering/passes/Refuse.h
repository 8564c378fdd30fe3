// Errors for kernels that are right, but too large for their machine.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Report.h"

namespace kiln::lowering {

/// Fails a pass with a message for the kernel's author, at the place of `op` in the source.
mlir::LogicalResult refuse(mlir::Operation *op, Report &report, const llvm::Twine &why);

/// Such as "the tile f32[128, 256]".
std::string describeTile(ir::TileType tile);

} // namespace kiln::lowering
