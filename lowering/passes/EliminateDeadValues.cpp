#include "lowering/passes/Passes.h"

#include "dialect/ControlFlow.h"

#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool isTerminator(Operation *op) { return op->hasTrait<OpTrait::IsTerminator>(); }
bool handsValuesOn(Operation *op) { return isControlFlow(op) || isa<SpreadOp>(op); }

/// An operation and the terminators of its regions, which live and die together.
SmallVector<Operation *, 3> withTerminators(Operation *op) {
  SmallVector<Operation *, 3> ops{op};
  for (Region &region : op->getRegions())
    for (Block &block : region)
      ops.push_back(block.getTerminator());
  return ops;
}

class Liveness {
public:
  explicit Liveness(KernelOp kernel) {
    ops.insert(kernel);
    kernel.getBody()->walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        for (Value target : forwardedTo(use))
          sources[target].push_back(&use);
      if (!handsValuesOn(op) && !isTerminator(op) && !wouldOpBeTriviallyDead(op))
        keep(op);
    });
    while (!pending.empty())
      keep(pending.pop_back_val());
  }

  bool isLive(Operation *op) const {
    return ops.contains(isTerminator(op) ? op->getParentOp() : op);
  }
  /// Whether `value` is handed on by a loop or a branch, for nothing.
  bool isCarriedInVain(Value value) const {
    return sources.contains(value) && !values.contains(value);
  }

private:
  /// An operation needs all of its operands but those that it only hands on.
  void keep(Operation *op) {
    for (; ops.insert(op).second; op = op->getParentOp())
      for (Operation *user : withTerminators(op))
        for (OpOperand &use : user->getOpOperands())
          if (forwardedTo(use).empty())
            pending.push_back(use.get());
  }

  void keep(Value value) {
    if (!values.insert(value).second)
      return;
    keep(isa<OpResult>(value) ? value.getDefiningOp() : value.getParentBlock()->getParentOp());
    for (OpOperand *source : sources.lookup(value)) {
      pending.push_back(source->get());
      pending.append(forwardedTo(*source)); // A loop cannot keep an argument and lose its result.
    }
  }

  DenseMap<Value, SmallVector<OpOperand *, 2>> sources;
  DenseSet<Operation *> ops;
  DenseSet<Value> values;
  SmallVector<Value> pending;
};

/// Cuts the operands that feed dead values, which leaves those values with dead users only.
void cutSources(Operation *op, const Liveness &liveness) {
  SmallVector<std::pair<Operation *, BitVector>, 3> cuts;
  for (Operation *user : withTerminators(op)) {
    BitVector &cut = cuts.emplace_back(user, user->getNumOperands()).second;
    for (OpOperand &use : user->getOpOperands())
      for (Value target : forwardedTo(use))
        cut[use.getOperandNumber()] = liveness.isCarriedInVain(target);
  }
  for (auto &[user, cut] : cuts)
    user->eraseOperands(cut);
}

void eraseTargets(Operation *op, const Liveness &liveness) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      block.eraseArguments([&](Value value) { return liveness.isCarriedInVain(value); });
  BitVector dead(op->getNumResults());
  for (OpResult result : op->getResults())
    dead[result.getResultNumber()] = liveness.isCarriedInVain(result);
  if (dead.any())
    IRRewriter(op->getContext()).eraseOpResults(op, dead);
}

} // namespace

void eliminateDeadValues(KernelOp kernel) {
  const Liveness liveness(kernel);
  SmallVector<Operation *> deadOps;
  SmallVector<Operation *> controlFlow;
  kernel->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!liveness.isLive(op)) {
      deadOps.push_back(op);
      return WalkResult::skip();
    }
    if (handsValuesOn(op))
      controlFlow.push_back(op);
    return WalkResult::advance();
  });

  for (Operation *op : controlFlow)
    cutSources(op, liveness);
  // Users come after what they use, so going backwards erases them first.
  for (Operation *op : llvm::reverse(deadOps))
    op->erase();
  for (Operation *op : controlFlow)
    eraseTargets(op, liveness);
}

} // namespace kiln::lowering
