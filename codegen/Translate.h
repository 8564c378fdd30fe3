// Translates a per-thread program straight to LLVM IR, for either target.
#pragma once

#include "llvm/Support/Error.h"

namespace kiln::ir {
class KernelOp;
} // namespace kiln::ir

namespace kiln::codegen {

class Target;

llvm::Error translate(ir::KernelOp kernel, llvm::StringRef entry, Target &target);

} // namespace kiln::codegen
