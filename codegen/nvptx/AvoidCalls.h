// Divisions and square roots of `f32` that need no subroutine.
#pragma once

namespace llvm {
class Module;
} // namespace llvm

namespace kiln::codegen {

/// `ptxas` gives each of these a slow way for extreme operands, and in the relocatable code that
/// the driver makes, that is a true call. One call anywhere costs a kernel its uniform registers
/// and the knowledge that its warps stay together: half as many registers again, and a second copy
/// of each stretch of shuffles.
///
/// This works them out in `f64` instead, to the same bits. That is slow on most GPUs, so it does
/// nothing unless they are few, and outside loops.
void avoidCalls(llvm::Module &module);

} // namespace kiln::codegen
