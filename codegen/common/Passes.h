// Kiln's passes on LLVM IR, which both back ends run. Each is one function, in a file of the same
// name. They are here and not in lowering/scalar because they look inside what one per-thread
// operation becomes. `kiln-translate --run NAME` runs one alone.
#pragma once

namespace llvm {
class Module;
} // namespace llvm

namespace kiln::codegen {

class ScalarBuilder;

/// Turns each placeholder that joins two bytes or halves into one `permute` of the words that they
/// lie in, which saves the shifts and masks of taking them out.
void permuteBytes(ScalarBuilder &builder);

/// Turns each placeholder that widens an `f8e4m3` into a conversion of the half word that it lies
/// in. Neighbours so come to the same conversion, which is then shared.
void widenInPairs(ScalarBuilder &builder);

/// Converts a few bits of a word to `f32` where they lie, with a mask and a subtraction.
void convertFields(ScalarBuilder &builder);

/// Orders each block's instructions so that few values are alive at once (list scheduling).
///
/// Lowering emits each tile operation for all of a thread's elements before the next, which keeps
/// whole tiles alive. ptxas starts from the order that it is given and stays near it, so that would
/// cost registers, and with them the warps that hide latency. This finishes one element before it
/// starts the next. Accesses, shuffles and barriers keep their order.
void orderForRegisters(llvm::Module &module);

/// Inlines what `ScalarBuilder::branching` defined.
void inlineBranching(llvm::Module &module);

/// Cuts blocks short, since selecting and scheduling one takes more than linear time and memory.
void splitLongBlocks(llvm::Module &module);

} // namespace kiln::codegen
