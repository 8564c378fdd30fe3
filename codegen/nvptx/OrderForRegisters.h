// Orders each block's instructions so that few values are alive at once.
#pragma once

namespace llvm {
class Function;
} // namespace llvm

namespace kiln::codegen {

/// Lowering emits each tile operation for all of a thread's elements before the next, which keeps
/// whole tiles alive. ptxas starts from the order that it is given and stays near it, so that would
/// cost registers, and with them the warps that hide latency. This finishes one element before it
/// starts the next. Accesses, shuffles and barriers keep their order.
void orderForRegisters(llvm::Function &function);

} // namespace kiln::codegen
