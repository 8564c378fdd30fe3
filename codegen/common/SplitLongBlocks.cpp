#include "codegen/common/Passes.h"

#include "llvm/IR/Module.h"

using namespace llvm;

namespace kiln::codegen {

void splitLongBlocks(Module &module) {
  constexpr unsigned kLongestBlock = 1000;
  SmallVector<Instruction *> cuts;
  for (Function &function : module)
    for (BasicBlock &block : function) {
      unsigned length = 0;
      for (Instruction &instruction : make_range(block.getFirstNonPHIOrDbgOrAlloca(), block.end()))
        if (++length % kLongestBlock == 0)
          cuts.push_back(&instruction);
    }
  // From the last, since each cut moves the rest of its block.
  for (Instruction *cut : reverse(cuts))
    cut->getParent()->splitBasicBlock(cut);
}

} // namespace kiln::codegen
