// What each family of operations does in `choose-layouts`, `expand-exchanges` and `distribute`.
// Each file of this folder gives one family its models of those passes' interfaces. The passes
// assume nothing of an operation that has none: they fail.
#pragma once

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace kiln::lowering {

void registerModels(mlir::DialectRegistry &registry);

} // namespace kiln::lowering
