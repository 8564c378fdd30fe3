#include "lowering/analysis/Demands.h"

#include "dialect/ControlFlow.h"
#include "dialect/Work.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

int64_t bytesOf(Value value) {
  return elementCount(value.getType()) * byteSize(dtypeOf(value.getType()));
}

/// The tile that stays in registers until `value` is needed, or null. A stretched or widened tile
/// waits as it was.
Value DemandMeter::heldFor(Value value) const {
  if (!isTile(value) || recomputable.contains(value))
    return {};
  while (Operation *op = value.getDefiningOp()) {
    const bool widens = isa<CastOp>(op) && bytesOf(op->getOperand(0)) < bytesOf(value);
    if (!widens && !isa<ReshapeOp, BroadcastOp>(op))
      break;
    value = op->getOperand(0);
  }
  return value;
}

Demands DemandMeter::within(Operation *op) const {
  Demands most{.hasLoops = isLoop(op)};
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      const Demands side = measure(block);
      for (auto figure : {&Demands::largestTile, &Demands::largestLoad, &Demands::bytesLoaded,
                          &Demands::bytesStored, &Demands::instructions, &Demands::bytesLive})
        most.*figure = std::max(most.*figure, side.*figure);
      most.hasLoops |= side.hasLoops;
      most.reduces |= side.reduces;
    }
  return most;
}

Demands DemandMeter::measure(Operation *op) const {
  Demands own = isControlFlow(op) ? within(op) : Demands();
  for (Type type : op->getResultTypes())
    own.largestTile = std::max(own.largestTile, elementCount(type));
  own.reduces |= isa<ReduceOp, ScanOp>(op);
  if (auto load = dyn_cast<LoadOp>(op)) {
    own.largestLoad = own.largestTile;
    own.bytesLoaded = bytesOf(load);
  } else if (auto write = dyn_cast<AccessOpInterface>(op)) {
    own.bytesStored = bytesOf(write.getData());
  } else if (isa<ReduceOp, ScanOp, TakeOp>(op)) {
    own.instructions = elementCount(op->getOperand(0).getType());
  } else if (op->hasTrait<PerElement>() && !recomputable.contains(op)) {
    own.instructions = instructionsPerElement(op) * own.largestTile;
  }
  return own;
}

/// Arithmetic runs an element at a time, and needs few registers. Whole tiles are live only across
/// a reduction, or from one iteration to the next. Going backwards finds which.
Demands DemandMeter::measure(Block &block) const {
  Demands total;
  DenseSet<Value> live;
  int64_t bytesLive = 0;
  const auto need = [&](Value value) {
    if (const Value held = heldFor(value); held && live.insert(held).second)
      bytesLive += bytesOf(held);
  };
  // What a loop reads from outside itself is live throughout.
  if (isLoop(block.getParentOp()))
    block.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (!block.getParent()->isAncestor(operand.getParentRegion()))
          need(operand);
    });

  for (Operation &op : llvm::reverse(block)) {
    const Demands own = measure(&op);
    total.largestTile = std::max(total.largestTile, own.largestTile);
    total.largestLoad = std::max(total.largestLoad, own.largestLoad);
    total.bytesLoaded += own.bytesLoaded;
    total.bytesStored += own.bytesStored;
    total.instructions += own.instructions;
    total.hasLoops |= own.hasLoops;
    total.reduces |= own.reduces;

    for (Value result : op.getResults())
      bytesLive -= live.erase(result) ? bytesOf(result) : 0;
    if (own.reduces || own.hasLoops) {
      // A loop's own figure has what passes through it.
      const int64_t across =
          own.hasLoops ? std::max(bytesLive, own.bytesLive) : bytesLive + own.bytesLive;
      total.bytesLive = std::max(total.bytesLive, across);
    }
    op.walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (!op.isAncestor(operand.getParentBlock()->getParentOp()))
          need(operand);
    });
    if (isLoop(block.getParentOp()) && &op == &block.back())
      total.bytesLive = bytesLive;
  }
  return total;
}

} // namespace kiln::lowering
