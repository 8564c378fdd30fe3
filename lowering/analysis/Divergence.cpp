#include "lowering/analysis/Divergence.h"

#include "dialect/ControlFlow.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool isInCombiner(Operation *op) {
  return op->getParentOfType<ReduceOp>() || op->getParentOfType<ScanOp>();
}

bool canRunInLockStep(Operation *op) {
  // A combiner would also meet the values of programs that do not exist, and might never end.
  if (isLoop(op))
    return !isInCombiner(op);
  return op->hasTrait<PerElement>() || rearranges(op) ||
         isa<ConstantOp, IotaOp, TableOp, SplatOp, ToScalarOp, TakeOp, ReduceOp, ScanOp, YieldOp,
             ViewOp, GridOp, AccessOpInterface, scf::IfOp, scf::YieldOp, scf::ConditionOp>(op);
}

} // namespace

Divergence::Divergence(KernelOp kernel) : isLockStep(!kernel.getChecked()) {
  kernel.getBody()->walk([&](Operation *op) { isLockStep &= canRunInLockStep(op); });
  for (GridOp grid : kernel.getOps<GridOp>())
    for (auto [id, size] : llvm::zip(grid.getResults(), grid.getOperands()))
      if (constantOf(size) != 1)
        pending.push_back(id);
  while (!pending.empty())
    if (const Value value = pending.pop_back_val(); values.insert(value).second)
      for (OpOperand &use : value.getUses())
        follow(use);
}

void Divergence::follow(OpOperand &use) {
  if (const auto targets = forwardedTo(use); !targets.empty())
    return pending.append(targets);
  Operation *user = use.getOwner();
  llvm::append_range(pending, user->getResults());
  if (auto loop = dyn_cast<scf::ForOp>(user))
    pending.push_back(loop.getInductionVar());
  isLockStep &= !isa<scf::ForOp, scf::ConditionOp>(user) && !isInCombiner(user);
  if (isa<scf::IfOp>(user))
    user->walk([&](Operation *inner) {
      isLockStep &= !isLoop(inner);
      if (auto load = dyn_cast<LoadOp>(inner))
        pending.push_back(load);
    });
}

} // namespace kiln::lowering
