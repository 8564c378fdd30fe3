#include "lowering/analysis/DataFlow.h"

#include "lowering/passes/Passes.h"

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

SmallVector<scf::ForOp> findStreamingLoops(Operation *kernel) {
  SmallVector<scf::ForOp> loops;
  kernel->walk([&](scf::ForOp loop) {
    bool loadsTiles = false;
    const WalkResult search = loop.getBody()->walk([&](Operation *op) {
      loadsTiles |= isa<ir::LoadOp>(op) && isa<ir::TileType>(op->getResult(0).getType());
      return isa<scf::ForOp, scf::WhileOp>(op) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (loadsTiles && !search.wasInterrupted())
      loops.push_back(loop);
  });
  return loops;
}

unsigned loopDepth(Operation *op) {
  unsigned depth = 0;
  while ((op = op->getParentOp()))
    depth += isa<scf::ForOp, scf::WhileOp>(op) ? 1 : 0;
  return depth;
}

} // namespace kiln::lowering
