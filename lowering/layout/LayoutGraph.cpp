#include "lowering/layout/LayoutGraph.h"

#include "lowering/analysis/DataFlow.h"
#include "lowering/analysis/Work.h"
#include "lowering/passes/Passes.h"

#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool isTile(Value value) { return isa<TileType>(value.getType()); }

/// A guess at how often `op` runs in one program.
double frequencyOf(Operation *op) {
  constexpr double kTripCount = 16, kRareShare = 1.0 / 64;
  const bool isRare =
      isInTail(op) && op->getParentOp()->getAttrOfType<StringAttr>(kTailSplitMark) == kRareTail;
  return std::pow(kTripCount, std::min(loopDepth(op), 4U)) * (isRare ? kRareShare : 1);
}

} // namespace

LayoutGraph::LayoutGraph(KernelOp kernel, const RecomputableTiles &recomputable)
    : recomputable(recomputable) {
  formGroups(kernel);
  const IndexAnalysis analysis(kernel);
  kernel.walk([&](Operation *op) { describe(op, analysis); });
}

const void *LayoutGraph::keyOf(OpOperand &use) const {
  return recomputable.contains(use.get()) ? &use : use.get().getAsOpaquePointer();
}

void LayoutGraph::formGroups(KernelOp kernel) {
  using Key = const void *;
  llvm::EquivalenceClasses<Key> classes;
  llvm::MapVector<Key, unsigned> bitsByKey; // In program order, so that choices repeat.
  const auto join = [&](Key &previous, Key key, Value tile) {
    bitsByKey.insert({key, indexBits(tile.getType())});
    classes.unionSets(previous ? previous : key, key);
    previous = key;
  };

  kernel.walk([&](Operation *op) {
    if (recomputable.contains(op))
      return;
    const bool isControlFlow = !isa<KilnDialect>(op->getDialect());
    Key operands = nullptr;
    for (OpOperand &use : op->getOpOperands()) {
      if (!isTile(use.get()))
        continue;
      if (isControlFlow || isa<MergedStoreOp, TakeOp>(op))
        operands = nullptr;
      join(operands, keyOf(use), use.get());
      for (Value target : forwardedTo(use))
        join(operands, target.getAsOpaquePointer(), target);
    }
    // A take's result goes with its last operand, the index.
    Key results = isa<BroadcastOp, TransposeOp, SliceOp, ReduceOp>(op) ? nullptr : operands;
    for (Value result : op->getResults())
      if (isTile(result) && !isControlFlow)
        join(results, result.getAsOpaquePointer(), result);
  });

  DenseMap<Key, unsigned> groupByLeader;
  for (auto [key, bits] : bitsByKey) {
    const auto [entry, isNew] =
        groupByLeader.try_emplace(classes.getLeaderValue(key), tileGroups.size());
    if (isNew)
      tileGroups.emplace_back().bits = bits;
    groupByKey[key] = entry->second;
  }
}

void LayoutGraph::describe(Operation *op, const IndexAnalysis &analysis) {
  if (!isa<KilnDialect>(op->getDialect()) || recomputable.contains(op))
    return;
  const double weight = frequencyOf(op);
  const auto warm = [&](unsigned group) {
    tileGroups[group].heat = std::max(tileGroups[group].heat, weight);
  };
  for (OpOperand &use : op->getOpOperands())
    if (isTile(use.get()))
      warm(groupOf(use));
  for (Value result : llvm::make_filter_range(op->getResults(), isTile))
    warm(groupOf(result));

  if (auto access = dyn_cast<AccessOpInterface>(op); access && isTile(access.getData())) {
    OpOperand *stored =
        isa<LoadOp>(op) ? nullptr : &op->getOpOperand(1 + access.getIndices().size());
    const bool isDetachable = llvm::all_of(op->getOpOperands().drop_front(), [&](OpOperand &use) {
      return &use == stored || recomputable.contains(use.get());
    });
    tileGroups[stored ? groupOf(*stored) : groupOf(access.getData())].accesses.push_back(
        {op, AccessPattern(access, analysis), weight, isDetachable});
    return;
  }
  if (op->getNumResults() == 0 || !isTile(op->getResult(0)))
    return;

  const unsigned input = groupOf(op->getOpOperand(0)), result = groupOf(op->getResult(0));
  const unsigned inputBits = tileGroups[input].bits;
  tileGroups[result].work += weight * instructionsPerElement(op);
  if (isa<ReduceOp, ScanOp>(op))
    tileGroups[input].combinings.emplace_back(op, weight);
  if (isa<ReduceOp>(op))
    tileGroups[input].links.push_back(
        {result, BitMap::dropping(inputBits, combinedBits(op)), weight});
  if (isa<BroadcastOp, TransposeOp>(op))
    tileGroups[result].links.push_back({input, Rearrangement::of(op).map, weight});
  if (isa<SliceOp, TransposeOp>(op)) {
    const BitMap map = Rearrangement::of(op).map;
    tileGroups[input].links.push_back(
        {result, map.inverse(inputBits), weight, ((1U << inputBits) - 1) & ~map.reach()});
  }
}

} // namespace kiln::lowering
