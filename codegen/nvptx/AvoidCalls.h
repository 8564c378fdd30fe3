// Divisions and square roots that need no subroutine.
#pragma once

namespace kiln::codegen {

class ScalarBuilder;

/// `ptxas` gives each of these a slow way for extreme operands, and in the relocatable code that
/// the driver makes, that is a true call. One call anywhere costs a kernel its uniform registers
/// and the knowledge that its warps stay together: half as many registers again, and a second copy
/// of each stretch of shuffles.
///
/// This spells out those of `f32` and of 64-bit integers, to the same bits, unless there are very
/// many. Neighbours share one test of their operands, and the slow way works in `f64`.
void avoidCalls(ScalarBuilder &builder);

} // namespace kiln::codegen
