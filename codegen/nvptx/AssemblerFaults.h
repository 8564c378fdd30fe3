// Keeps LLVM from writing valid PTX that ptxas 13.0 turns into wrong code.
#pragma once

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace kiln::codegen {

/// Keeps each conversion of a `u32` apart from the instruction that made the word. If that one
/// extended a byte's sign, ptxas would make one signed conversion of the two. This must follow
/// LLVM's passes, which turn other conversions into these.
void guardConversions(llvm::Module &module);

/// Has the back end take the high half of a 32-bit product from `mul.wide`, as in a division by a
/// constant. ptxas fuses a `mul.hi` into a 64-bit subtraction, and then borrows where 0 is taken.
void avoidHighProducts(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace kiln::codegen
