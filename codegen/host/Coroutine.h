// Turns a thread that must wait for others into a coroutine. LLVM's own coroutine passes copy the
// body three times, and take time and memory quadratic in the number of pauses.
#pragma once

#include "llvm/IR/IRBuilder.h"

namespace kiln::codegen {

/// Marks a place where the thread gives up control. Passes see a call that may touch any memory.
void markPause(llvm::IRBuilderBase &builder);

/// The function that will run a thread to its next pause. `splitAtPauses` defines it.
llvm::Function *declareResume(llvm::Module &module);

/// Moves the body of the function that pauses, if one does, into that one. In its place comes code
/// that makes the thread's frame, which holds where to go on, and each value that outlives a pause.
/// The function takes a block and a thread's number, and never returns.
void splitAtPauses(llvm::Module &module);

} // namespace kiln::codegen
