// Reductions and scans. They are expanded into splits, combines and joins, one index bit at a time,
// with one exchange for all the bits that are in warps.

#include "lowering/layout/CombiningSteps.h"
#include "lowering/ops/Families.h"
#include "lowering/thread/Halves.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using Tiles = ExchangeBuilder::Tiles;

/// From the index of a reduction's input to that of its result.
IndexMap reductionMap(Operation *reduce) {
  return IndexMap::dropping(indexBits(reduce->getOperand(0).getType()), combinedBits(reduce));
}

struct ScanLayouts : GroupedLayouts<ScanLayouts> {
  static void tie(Operation *op, LayoutTies &ties) { OneLayout::tie(op, ties); }
  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    graph[op->getOpOperand(0)].combinings.emplace_back(op, runs);
  }
};

struct ReduceLayouts : GroupedLayouts<ReduceLayouts> {
  static void tie(Operation *op, LayoutTies &ties) {
    ties.tie(op->getOpOperands());
    ties.tie({}, op->getResults());
  }
  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    TileGroup &input = graph[op->getOpOperand(0)];
    input.combinings.emplace_back(op, runs);
    input.links.push_back({graph.groupOf(op->getResult(0)), reductionMap(op), runs});
  }
  /// Each result stays where the last step leaves it.
  static Layout supply(Operation *op, Value, const LayoutChoice &choice) {
    return Layout::of(op->getOperand(0).getType(), choice.warpBits).renamed(reductionMap(op));
  }
};

/// Whether swapping the combiner's operands keeps its result's bits.
bool commutesExactly(ReduceOp op) {
  Block &combiner = op.getCombiner().front();
  auto binary = dyn_cast<BinaryOp>(combiner.front());
  return op.getAnyOrder() ||
         (binary && llvm::hasNItems(combiner, 2) && binary.getKind() == BinaryKind::Add &&
          llvm::equal(binary.getOperands(), combiner.getArguments()) &&
          combiner.back().getOperand(0) == binary);
}

/// Builds the steps of one operation. Each leaves flat tiles with one index bit fewer.
class StepBuilder {
public:
  StepBuilder(ExchangeBuilder &builder, Operation *op)
      : builder(builder), combiner(op->getRegion(0)), bits(indexBits(op->getOperand(0).getType())) {
  }

  /// From the names that index bits have in the operation's input to those that they have by now.
  IndexMap renaming() const { return IndexMap::dropping(bits, removed); }

  SplitOp split(const Tiles &tiles, const CombiningStep &step, bool isUnordered) {
    const Tiles whole =
        step.gathered ? builder.convert(tiles, step.gathered->renamed(renaming())) : tiles;
    const unsigned position = renaming()(step.bit).position();
    removed |= step.bit;
    const SmallVector<Type> half = builder.typesLike(whole, elementCount(whole[0].getType()) / 2,
                                                     step.result.renamed(renaming()));
    return SplitOp::create(builder, half, half, whole, position, isUnordered);
  }

  Tiles combine(ValueRange lower, ValueRange higher, IntegerAttr along = {}) {
    auto op = CombineOp::create(builder, higher.getTypes(), lower, higher, along);
    IRMapping values;
    combiner.cloneInto(&op.getCombiner(), values);
    return op.getResults();
  }

  /// Puts each of `prefixes` before its element of `own`, except at the start of the axis, where
  /// the bits of `along` are all clear and there is no prefix.
  Tiles extend(ValueRange prefixes, ValueRange own, IndexBits along) {
    return along ? combine(prefixes, own, builder.getI32IntegerAttr(along.value())) : Tiles(own);
  }

  /// For each of `blocks`, the combination of those before it. The way up combines pairs into
  /// larger blocks; the way down needs nothing more from other threads.
  Tiles exclusivePrefixes(const Tiles &blocks, ArrayRef<CombiningStep> steps, IndexBits along) {
    if (steps.empty())
      return blocks; // The first block has no prefix, so any value will do.
    SplitOp halves = split(blocks, steps.front(), /*isUnordered=*/false);
    const IndexBits rest = renaming()(along);
    const Tiles ofPairs = rest ? exclusivePrefixes(combine(halves.getLower(), halves.getHigher()),
                                                   steps.drop_front(), along)
                               : Tiles(halves.getLower());
    const Tiles ofSeconds = extend(ofPairs, halves.getLower(), rest);
    auto joined =
        JoinOp::create(builder, halves.getInputs().getTypes(), ofPairs, ofSeconds, halves.getBit());
    return builder.convert(joined.getResults(), builder.layoutOf(blocks[0]));
  }

private:
  ExchangeBuilder &builder;
  Region &combiner;
  unsigned bits;
  IndexBits removed;
};

Tiles expandReduce(ExchangeBuilder &builder, ReduceOp op) {
  StepBuilder steps(builder, op);
  Tiles tiles = op.getInputs();
  for (const CombiningStep &step : combiningSteps(op, builder.layoutOf(tiles[0]))) {
    SplitOp halves = steps.split(tiles, step, commutesExactly(op));
    tiles = steps.combine(halves.getLower(), halves.getHigher());
  }
  tiles = builder.convert(tiles, builder.layoutOf(op.getResult(0)));
  for (auto [tile, type] : llvm::zip(tiles, op.getResultTypes()))
    tile = ReshapeOp::create(builder, type, tile);
  return tiles;
}

Tiles expandScan(ExchangeBuilder &builder, ScanOp op) {
  StepBuilder steps(builder, op);
  const Tiles inputs = op.getInputs();
  const IndexBits along = combinedBits(op);
  const Tiles prefixes =
      steps.exclusivePrefixes(inputs, combiningSteps(op, builder.layoutOf(inputs[0])), along);
  return builder.convert(steps.extend(prefixes, inputs, along), builder.layoutOf(op.getResult(0)));
}

} // namespace

void attachCombiningModels(MLIRContext &context) {
  attach<ReduceLayouts, ReduceOp>(context);
  attach<ScanLayouts, ScanOp>(context);

  attach<ExpandBy<ReduceOp, expandReduce>, ReduceOp>(context);
  attach<ExpandBy<ScanOp, expandScan>, ScanOp>(context);

  attach<DistributeBy<lowerSplit>, SplitOp>(context);
  attach<DistributeBy<lowerJoin>, JoinOp>(context);
  attach<DistributeBy<lowerCombine>, CombineOp>(context);
  attach<DistributeBy<lowerToNothing>, ir::YieldOp>(context); // A combine reads its operands.
}

} // namespace kiln::lowering
