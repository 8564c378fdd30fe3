// Tidies what the checker emits, which cannot know what later code will use.
#pragma once

namespace mlir {
class Operation;
} // namespace mlir

namespace kiln::frontend {

/// Turns each small branch of pure scalar code into selects. Then erases all that has no effect on
/// a result, the values that loops and branches carry for nothing included. It takes linear time.
void simplify(mlir::Operation *kernel);

} // namespace kiln::frontend
