// `take`, which is a gather within a tile. It stays in registers and shuffles where its indices
// allow, and otherwise goes through a buffer.

#include "lowering/thread/Take.h"
#include "lowering/analysis/TakePattern.h"
#include "lowering/ops/Families.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// For elements of one word.
double takeCost(const Costs &costs, const TakePattern &pattern, const Layout &held,
                const Layout &wanted) {
  if (const std::optional<TakePlan> plan = pattern.planWithinWarps(held, wanted))
    return costs.shuffle * plan->shuffles + plan->selects;
  // Reads come singly, each with an address of its own, and meet in banks.
  constexpr double kAccessesPerRead = 6;
  return costs.barrier +
         costs.sharedAccess * (held.registerCount() + kAccessesPerRead * wanted.registerCount());
}

/// The input may have any layout, but some are far cheaper than others.
struct TakeLayouts : GroupedLayouts<TakeLayouts> {
  static void tie(Operation *op, LayoutTies &ties) {
    ties.tie(cast<TakeOp>(op).getIndexMutable(), op->getResults());
  }
  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    const auto pattern = std::make_shared<const TakePattern>(cast<TakeOp>(op));
    const double words = bitWidth(dtypeOf(op->getResult(0).getType())) > 32 ? 2 : 1;
    graph.addMove({graph.groupOf(op->getOpOperand(0)), graph.groupOf(op->getResult(0)),
                   [=](const Costs &costs, const Layout &held, const Layout &wanted) {
                     return runs * words * takeCost(costs, *pattern, held, wanted);
                   }});
  }
};

struct ExpandTake : ExpandOpInterface::FallbackModel<ExpandTake> {
  static bool needsExpanding(Operation *op, unsigned warpBits) {
    auto take = cast<TakeOp>(op);
    return !TakePattern(take).planWithinWarps(Layout::of(take.getInput().getType(), warpBits),
                                              Layout::of(take.getType(), warpBits));
  }

  static ExchangeBuilder::Tiles expand(Operation *take, ExchangeBuilder &builder) {
    auto op = cast<TakeOp>(take);
    const TileType input = op.getInput().getType();
    const unsigned bits = indexBits(input), elementBytes = byteSize(dtypeOf(input));
    const unsigned storedBits = llvm::Log2_32(builder.machine.exchangeBytes() / elementBytes);
    const IndexBits unstored = IndexBits::first(bits) & ~IndexBits::first(storedBits);
    const auto layout =
        SharedLayout::forTakes(builder.layoutOf(op.getInput()), unstored, elementBytes);
    const Value buffer = builder.allocate(input.getShape(), input.getElementType(), &layout);
    Value result;
    for (IndexBits part : unstored.subsets()) {
      SharedStoreOp::create(builder, buffer, op.getInput(), part.value(), /*box=*/nullptr);
      result = SharedTakeOp::create(builder, op.getType(), buffer, op.getIndex(), op.getAxis(),
                                    result, part.value());
    }
    return {result};
  }
};

} // namespace

void attachTakeModels(MLIRContext &context) {
  attach<TakeLayouts, TakeOp>(context);
  attach<ExpandTake, TakeOp>(context);
  attach<DistributeBy<lowerTake>, TakeOp>(context);
}

} // namespace kiln::lowering
