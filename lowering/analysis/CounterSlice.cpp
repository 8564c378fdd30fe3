#include "lowering/analysis/CounterSlice.h"

#include "lowering/analysis/Hazards.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool canRunEarly(Operation *op) {
  const auto search = [](Operation *inner) {
    const bool isHarmless = isa<scf::IfOp>(inner) || isInvariantLoad(inner) ||
                            (!isLoop(inner) && isMemoryEffectFree(inner));
    return isHarmless ? WalkResult::advance() : WalkResult::interrupt();
  };
  return !op->walk(search).wasInterrupted();
}

} // namespace

SmallVector<Value> valuesUsedBy(Operation *op) {
  SmallVector<Value> used;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
        used.push_back(operand);
  });
  return used;
}

std::optional<CounterSlice> CounterSlice::of(scf::ForOp loop, ValueRange values) {
  CounterSlice slice;
  slice.loopCounter = loop.getInductionVar();
  DenseSet<Value> needed(llvm::from_range, values), neededByLoads;
  const auto isNeeded = [&](Value value) { return needed.contains(value); };
  for (Operation &op : llvm::reverse(*loop.getBody())) {
    if (llvm::none_of(op.getResults(), isNeeded))
      continue;
    if (!canRunEarly(&op))
      return std::nullopt;
    const bool servesLoads =
        holdsAny<LoadOp>(&op) ||
        llvm::any_of(op.getResults(), [&](Value result) { return neededByLoads.contains(result); });
    (servesLoads ? slice.loads : slice.rest).push_back(&op);
    if (servesLoads)
      neededByLoads.insert_range(valuesUsedBy(&op));
    needed.insert_range(valuesUsedBy(&op));
  }
  if (llvm::any_of(loop.getRegionIterArgs(), isNeeded))
    return std::nullopt;
  return slice;
}

IRMapping CounterSlice::build(TileBuilder &builder, Value counter) const {
  IRMapping values = buildLoads(builder, counter);
  buildRest(builder, values);
  return values;
}

IRMapping CounterSlice::buildLoads(TileBuilder &builder, Value counter) const {
  IRMapping values;
  values.map(loopCounter, counter);
  for (Operation *op : llvm::reverse(loads))
    builder.clone(*op, values);
  return values;
}

void CounterSlice::buildRest(TileBuilder &builder, IRMapping &values) const {
  for (Operation *op : llvm::reverse(rest))
    builder.clone(*op, values);
}

Value staysBelow(TileBuilder &builder, Value counter, Value distance, Value end) {
  const Value left = builder.cast(builder.sub(end, counter), DType::U64);
  return builder.compare(Predicate::Lt, builder.cast(distance, DType::U64), left);
}

} // namespace kiln::lowering
