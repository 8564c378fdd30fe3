#include "codegen/common/Passes.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace kiln::codegen {

void inlineBranching(Module &module) {
  for (Function &function : module) {
    // From the last, since each splits its block and moves what follows.
    SmallVector<CallInst *> calls;
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction);
          call && call->hasFnAttr(Attribute::AlwaysInline))
        calls.push_back(call);
    for (CallInst *call : reverse(calls)) {
      InlineFunctionInfo unused;
      InlineFunction(*call, unused);
    }
  }
  for (Function &function : make_early_inc_range(module))
    if (function.hasFnAttribute(Attribute::AlwaysInline))
      function.eraseFromParent();
}

} // namespace kiln::codegen
