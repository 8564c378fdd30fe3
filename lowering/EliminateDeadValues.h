// Removes all that no store, atomic, print or check depends on.
#pragma once

namespace mlir {
class Operation;
} // namespace mlir

namespace kiln::lowering {

/// Everything is dead until shown to be needed, so a running sum that only feeds its own next
/// iteration goes too, with its place in the loop. A kernel can therefore compute every statistic
/// and pay only for those that it stores.
void eliminateDeadValues(mlir::Operation *kernel);

} // namespace kiln::lowering
