// Translates a per-thread program straight to LLVM IR, for either back end.
#pragma once

#include "llvm/Support/Error.h"

namespace kiln::ir {
class KernelOp;
} // namespace kiln::ir

namespace kiln::codegen {

class Emitter;

llvm::Error translate(ir::KernelOp kernel, llvm::StringRef entry, Emitter &emitter);

} // namespace kiln::codegen
