#include "lowering/analysis/LayoutGraph.h"

#include "lowering/analysis/LayoutOpInterface.h"
#include "lowering/analysis/Loops.h"

#include "lowering/analysis/LayoutOpInterface.cpp.inc"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

bool bearsOnLayouts(Operation *op) {
  return op->getNumRegions() || llvm::any_of(op->getOperands(), isTile) ||
         llvm::any_of(op->getResults(), isTile);
}

LayoutTies::Key LayoutTies::keyOf(OpOperand &use) const {
  return recomputable.contains(use.get()) ? &use : keyOf(use.get());
}

void LayoutTies::tie(MutableArrayRef<OpOperand> uses, ValueRange values) {
  std::optional<unsigned> first;
  const auto add = [&](Key key, Value tile) {
    const auto [entry, isNew] = numbers.try_emplace(key, numbers.size());
    if (isNew) {
      bitsByNumber.push_back(indexBits(tile.getType()));
      classes.grow(numbers.size());
    }
    first = classes.join(first.value_or(entry->second), entry->second);
  };
  for (OpOperand &use : uses)
    if (isTile(use.get()))
      add(keyOf(use), use.get());
  for (Value value : llvm::make_filter_range(values, isTile))
    add(keyOf(value), value);
}

LayoutGraph::LayoutGraph(KernelOp kernel, const RecomputableTiles &recomputable, const Costs &costs)
    : recomputable(recomputable), analysis(kernel), ties(recomputable) {
  SmallVector<Operation *> ops;
  kernel.getBody()->walk([&](Operation *op) {
    if (bearsOnLayouts(op) && !recomputable.contains(op))
      ops.push_back(op);
  });

  for (Operation *op : ops) {
    for (OpOperand &use : op->getOpOperands())
      ties.tie(use);
    for (Value result : op->getResults())
      ties.tie({}, result);
    cast<LayoutOpInterface>(op).tie(ties);
  }
  ties.classes.compress();
  groups.resize(ties.classes.getNumClasses());
  for (auto [number, bits] : llvm::enumerate(ties.bitsByNumber))
    groups[ties.classes[number]].bits = bits;

  for (Operation *op : ops)
    weigh(op, frequencyOf(op, costs));
}

void LayoutGraph::addMove(const GroupMove &move) {
  groups[move.to].moves.push_back(move);
  if (move.from != move.to)
    groups[move.from].moves.push_back(move);
}

void LayoutGraph::weigh(Operation *op, double runs) {
  const auto count = [&](TileGroup &group) { group.mostRuns = std::max(group.mostRuns, runs); };
  // Handing a tile on, to a loop or from a branch, is no work.
  for (OpOperand &use : op->getOpOperands())
    if (isTile(use.get()) && forwardedTo(use).empty())
      count((*this)[use]);
  for (Value result : op->getResults())
    if (isTile(result) && !isControlFlow(op))
      count((*this)[result]);
  cast<LayoutOpInterface>(op).weigh(*this, runs);
}

} // namespace kiln::lowering
