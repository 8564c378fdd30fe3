// The operations that the host can repeat, as steps.
#pragma once

#include "support/Steps.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace kiln::ir {

/// The step that means `op`, whose operands are scalars. The step's own operands are left at 0.
/// Empty if there is none.
std::optional<support::Step> stepFor(mlir::Operation *op);

} // namespace kiln::ir
