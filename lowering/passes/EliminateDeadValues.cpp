#include "lowering/passes/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace kiln::lowering {
namespace {

/// One value's way through a loop or a branch: the operands that feed it, and the results and
/// block arguments where it comes out. A channel is kept or removed whole.
struct Channel {
  SmallVector<OpOperand *, 2> sources;
  SmallVector<Value, 2> outlets;
};

bool isControlFlow(Operation *op) { return isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op); }

SmallVector<Channel> channelsOf(Operation *op) {
  SmallVector<Channel> channels;
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [i, carried] : llvm::enumerate(loop.getRegionIterArgs()))
      channels.push_back(
          {{&loop.getInitArgsMutable()[i], &loop.getBody()->getTerminator()->getOpOperand(i)},
           {carried, loop.getResult(i)}});
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (auto [i, result] : llvm::enumerate(branch.getResults()))
      channels.push_back(
          {{&branch.thenYield()->getOpOperand(i), &branch.elseYield()->getOpOperand(i)}, {result}});
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [i, carried] : llvm::enumerate(loop.getBeforeArguments()))
      channels.push_back(
          {{&loop->getOpOperand(i), &loop.getYieldOp()->getOpOperand(i)}, {carried}});
    for (auto [i, passed] : llvm::enumerate(loop.getAfterArguments()))
      channels.push_back(
          {{&loop.getConditionOp().getArgsMutable()[i]}, {passed, loop.getResult(i)}});
  }
  return channels;
}

/// The values that an operation needs whichever of its results are used.
SmallVector<Value> inputsOf(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {branch.getCondition()};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getConditionOp().getCondition()};
  SmallVector<Value> inputs;
  op->walk([&](Operation *inner) { llvm::append_range(inputs, inner->getOperands()); });
  return inputs;
}

class Liveness {
public:
  explicit Liveness(Operation *kernel) {
    ops.insert(kernel);
    kernel->walk([&](Operation *op) {
      for (const Channel &channel : channelsOf(op))
        for (Value outlet : channel.outlets)
          channelAt[outlet] = channel;
      if (!isControlFlow(op) && !op->hasTrait<OpTrait::IsTerminator>() &&
          !wouldOpBeTriviallyDead(op))
        keep(op);
    });
    while (!pending.empty())
      keep(pending.pop_back_val());
  }

  bool isLive(Value value) const { return values.contains(value); }
  bool isLive(Operation *op) const {
    return ops.contains(op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op);
  }

private:
  void keep(Operation *op) {
    for (; ops.insert(op).second; op = op->getParentOp())
      llvm::append_range(pending, inputsOf(op));
  }

  void keep(Value value) {
    if (!values.insert(value).second)
      return;
    keep(isa<OpResult>(value) ? value.getDefiningOp() : value.getParentBlock()->getParentOp());
    if (auto found = channelAt.find(value); found != channelAt.end()) {
      llvm::append_range(pending, found->second.outlets);
      for (OpOperand *source : found->second.sources)
        pending.push_back(source->get());
    }
  }

  DenseMap<Value, Channel> channelAt;
  DenseSet<Operation *> ops;
  DenseSet<Value> values;
  SmallVector<Value> pending;
};

/// Cuts the operands that feed dead channels, which leaves dead values with dead users only.
void cutSources(Operation *op, const Liveness &liveness) {
  DenseMap<Operation *, BitVector> cut;
  for (const Channel &channel : channelsOf(op)) {
    if (liveness.isLive(channel.outlets.front()))
      continue;
    for (OpOperand *source : channel.sources) {
      Operation *owner = source->getOwner();
      cut.try_emplace(owner, owner->getNumOperands()).first->second.set(source->getOperandNumber());
    }
  }
  for (auto &[owner, operands] : cut)
    owner->eraseOperands(operands);
}

void eraseOutlets(Operation *op, const Liveness &liveness) {
  auto loop = dyn_cast<scf::ForOp>(op);
  Value counter = loop ? loop.getInductionVar() : nullptr;
  for (Region &region : op->getRegions())
    for (Block &block : region)
      block.eraseArguments(
          [&](Value value) { return value != counter && !liveness.isLive(value); });

  BitVector dead(op->getNumResults());
  for (OpResult result : op->getResults())
    dead[result.getResultNumber()] = !liveness.isLive(result);
  if (dead.any())
    IRRewriter(op->getContext()).eraseOpResults(op, dead);
}

} // namespace

void eliminateDeadValues(ir::KernelOp kernel) {
  Liveness liveness(kernel);
  SmallVector<Operation *> deadOps;
  SmallVector<Operation *> controlFlow;
  kernel->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!liveness.isLive(op)) {
      deadOps.push_back(op);
      return WalkResult::skip();
    }
    if (isControlFlow(op))
      controlFlow.push_back(op);
    return WalkResult::advance();
  });

  for (Operation *op : controlFlow)
    cutSources(op, liveness);
  // Users come after what they use, so going backwards erases them first.
  for (Operation *op : llvm::reverse(deadOps))
    op->erase();
  for (Operation *op : controlFlow)
    eraseOutlets(op, liveness);
}

} // namespace kiln::lowering
