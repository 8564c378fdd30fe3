#include "lowering/analysis/DataFlow.h"

#include "lowering/passes/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace kiln::lowering {

SmallVector<Value, 2> forwardedTo(OpOperand &use) {
  Operation *user = use.getOwner();
  const unsigned position = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(user); loop && position >= loop.getNumControlOperands())
    return {loop.getTiedLoopRegionIterArg(&use), loop.getTiedLoopResult(&use)};
  if (auto loop = dyn_cast<scf::WhileOp>(user))
    return {loop.getBeforeArguments()[position]};
  if (auto condition = dyn_cast<scf::ConditionOp>(user); condition && position > 0) {
    scf::WhileOp loop = condition.getParentOp();
    return {loop.getAfterArguments()[position - 1], loop.getResult(position - 1)};
  }
  if (!isa<scf::YieldOp>(user))
    return {};
  if (auto loop = dyn_cast<scf::ForOp>(user->getParentOp()))
    return {loop.getRegionIterArg(position), loop.getResult(position)};
  if (auto loop = dyn_cast<scf::WhileOp>(user->getParentOp()))
    return {loop.getBeforeArguments()[position]};
  return {user->getParentOp()->getResult(position)};
}

bool isInTail(Operation *op) {
  return op->getParentOp()->hasAttr(kTailSplitMark) &&
         op->getParentRegion()->getRegionNumber() == 1;
}

unsigned loopDepth(Operation *op) {
  unsigned depth = 0;
  while ((op = op->getParentOp()))
    depth += isa<scf::ForOp, scf::WhileOp>(op) ? 1 : 0;
  return depth;
}

} // namespace kiln::lowering
