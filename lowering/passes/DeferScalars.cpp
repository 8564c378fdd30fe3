#include "lowering/passes/Passes.h"

#include "dialect/ControlFlow.h"
#include "lowering/analysis/Recomputable.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Only a few scalars wait at a time, which bounds the registers that they take, and this pass's
/// time.
constexpr size_t kMaxWaiting = 64;

/// Operations of one block, in its order.
using Waiting = llvm::SmallSetVector<Operation *, 8>;

bool isTailOfLoads(Operation *op) { return tailOf(op) && holdsAny<LoadOp>(op); }

/// Drops from `waiting` all that `user` needs, directly or not.
void keepInputsOf(Operation *user, Waiting &waiting) {
  user->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (Operation *source = operand.getDefiningOp(); source && waiting.remove(source))
        keepInputsOf(source, waiting);
  });
}

void deferWithin(Block &block, const RecomputableTiles &recomputable) {
  Waiting waiting;
  const auto isPending = [&](Value value) {
    Operation *source = value.getDefiningOp();
    return source && source->getBlock() == &block &&
           (waiting.contains(source) || (isa<LoadOp>(source) && !isTile(value)));
  };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    const bool isCheap =
        recomputable.contains(op) || (op->hasTrait<PerElement>() && !isTile(op->getResult(0)));
    if (isCheap && waiting.size() < kMaxWaiting && llvm::any_of(op->getOperands(), isPending)) {
      waiting.insert(op);
    } else if (!waiting.empty()) {
      keepInputsOf(op, waiting);
      if (isTailOfLoads(op))
        for (Operation *deferred : llvm::reverse(waiting))
          deferred->moveAfter(op);
    }
  }
}

} // namespace

void deferScalars(KernelOp kernel) {
  const RecomputableTiles recomputable(kernel);
  kernel.walk([&](Block *block) { deferWithin(*block, recomputable); });
}

} // namespace kiln::lowering
