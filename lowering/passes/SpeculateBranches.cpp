#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Up to this many scalar operations on each side cost less than a branch around them.
constexpr unsigned kMaxSpeculated = 16;

bool isCheap(Block &block) {
  return llvm::hasNItemsOrLess(block, kMaxSpeculated) && llvm::all_of(block, [](Operation &op) {
           return op.getNumRegions() == 0 && isPure(&op) &&
                  llvm::all_of(op.getResultTypes(), isElementType) &&
                  llvm::all_of(op.getOperandTypes(), isElementType);
         });
}

/// Analyses read `and` and `or` more readily than the selects that mean the same.
Value choose(TileBuilder &builder, Value condition, Value ifTrue, Value ifFalse) {
  if (ifTrue.getType().isInteger(1)) {
    if (constantOf(ifFalse) == 0 || ifFalse == condition)
      return builder.bitAnd(condition, ifTrue);
    if (constantOf(ifTrue) == 1 || ifTrue == condition)
      return builder.bitOr(condition, ifFalse);
  }
  return builder.select(condition, ifTrue, ifFalse);
}

void speculate(scf::IfOp op) {
  if (!op.elseBlock() || !isCheap(*op.thenBlock()) || !isCheap(*op.elseBlock()))
    return;
  for (Block *side : {op.thenBlock(), op.elseBlock()})
    while (&side->front() != side->getTerminator())
      side->front().moveBefore(op);
  TileBuilder builder(op);
  for (auto [result, ifTrue, ifFalse] :
       llvm::zip(op.getResults(), op.thenYield().getOperands(), op.elseYield().getOperands()))
    result.replaceAllUsesWith(choose(builder, op.getCondition(), ifTrue, ifFalse));
  op.erase();
}

} // namespace

void speculateBranches(KernelOp kernel) { kernel.walk(speculate); }

} // namespace kiln::lowering
