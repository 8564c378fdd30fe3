// Orders two 64-bit integers with one comparison.
#pragma once

namespace llvm {
class Module;
} // namespace llvm

namespace kiln::codegen {

/// Makes one compare-exchange of the minimum and the maximum of the same two 64-bit integers, which
/// is each step of a sorting network. A GPU has neither instruction, and ptxas compares once for
/// each. Both it and LLVM would find them again in 64-bit selects, so these select halves.
void pairExtremes(llvm::Module &module);

} // namespace kiln::codegen
