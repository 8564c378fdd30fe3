// Matrix products, and the rings and boxes that serve them. Their instructions fix their layouts.

#include "lowering/ops/Families.h"
#include "lowering/thread/Operands.h"
#include "lowering/thread/Rings.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

struct MultiplyLayouts : GroupedLayouts<MultiplyLayouts> {
  static Layout ofUse(MultiplyOp product, OpOperand &use) {
    const Layout result = Layout::of(product.getLayout());
    return &use == &product.getAMutable() ? firstOperandLayout(shapeOfProduct(product), result)
                                          : result;
  }

  static void tie(Operation *op, LayoutTies &ties) {
    ties.tie(cast<MultiplyOp>(op).getStartMutable(), op->getResults());
  }

  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    auto product = cast<MultiplyOp>(op);
    if (std::optional<Layout> &pinned = graph[op->getResult(0)].pinned; !pinned)
      pinned = Layout::of(product.getLayout());
    if (OpOperand &a = product.getAMutable(); isTile(a.get()))
      graph[a].wishes.emplace_back(ofUse(product, a), runs);
  }

  static Layout demand(Operation *op, OpOperand &use, const LayoutChoice &) {
    return ofUse(cast<MultiplyOp>(op), use);
  }

  static Layout supply(Operation *op, Value, const LayoutChoice &) {
    return Layout::of(cast<MultiplyOp>(op).getLayout());
  }
};

/// Sums in flight cannot be converted, so it takes its tile as that is, and gives it back so.
struct SettleLayouts : GroupedLayouts<SettleLayouts> {
  static void tie(Operation *, LayoutTies &) {}

  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    const unsigned tile = graph.groupOf(op->getOpOperand(0));
    const unsigned result = graph.groupOf(op->getResult(0));
    const IndexMap same = IndexMap::identity(graph.groups[tile].bits);
    graph.groups[tile].links.push_back({result, same, runs});
    graph.groups[result].links.push_back({tile, same, runs});
  }

  static Layout demand(Operation *, OpOperand &use, const LayoutChoice &choice) {
    auto product = use.get().getDefiningOp<MultiplyOp>();
    return product ? Layout::of(product.getLayout()) : choice.of(use);
  }

  static Layout supply(Operation *op, Value, const LayoutChoice &choice) {
    return Layout::of(op->getOperand(0).getType(), choice.warpBits);
  }
};

/// For a copy, all of whose tiles take the one layout that `layoutOf` gives.
template <typename Op, Layout (*layoutOf)(Op)>
struct CopyLayouts : GroupedLayouts<CopyLayouts<Op, layoutOf>> {
  static void tie(Operation *op, LayoutTies &ties) { OneLayout::tie(op, ties); }

  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    graph[cast<Op>(op).getValueMutable()].wishes.emplace_back(layoutOf(cast<Op>(op)), runs);
  }

  static Layout demand(Operation *op, OpOperand &, const LayoutChoice &) {
    return layoutOf(cast<Op>(op));
  }
};

Layout layoutOfFetch(FetchOp op) {
  return Panels::of(op.getBuffer().getType())
      .chunked(op->getParentOfType<KernelOp>().getWarpBits());
}

Layout layoutOfBox(StoreBoxOp op) { return Layout::of(op.getLayout()); }

void lowerMultiply(Distributor &thread, MultiplyOp op) {
  switch (op.getBy()) {
  case Multiplier::Fma:
    return multiplyByFma(thread, op);
  case Multiplier::Mma:
    return multiplyByMma(thread, op);
  case Multiplier::Wgmma:
    return multiplyByWgmma(thread, op);
  }
}

void lowerSettle(Distributor &thread, SettleOp op) {
  const Values sums = op.getTile() ? Values(thread.registersOf(op.getTile())) : Values();
  auto wait =
      GroupWaitOp::create(thread.builder, ValueRange(sums).getTypes(), sums, op.getPending());
  if (op.getTile())
    thread.define(op.getResult(), Values(wait.getSettled()));
}

void lowerDrain(Distributor &thread, DrainOp op) { thread.copy(op); }

} // namespace

void attachProductModels(MLIRContext &context) {
  attach<MultiplyLayouts, MultiplyOp>(context);
  attach<SettleLayouts, SettleOp>(context);
  attach<CopyLayouts<FetchOp, layoutOfFetch>, FetchOp>(context);
  attach<CopyLayouts<StoreBoxOp, layoutOfBox>, StoreBoxOp>(context);

  attach<DistributeBy<lowerMultiply>, MultiplyOp>(context);
  attach<DistributeBy<lowerSettle>, SettleOp>(context);
  attach<DistributeBy<lowerRingOpen>, RingOpenOp>(context);
  attach<DistributeBy<lowerRingClaim>, RingClaimOp>(context);
  attach<DistributeBy<lowerRingSend>, RingSendOp>(context);
  attach<DistributeBy<lowerRingTake>, RingTakeOp>(context);
  attach<DistributeBy<lowerRingFree>, RingFreeOp>(context);
  attach<DistributeBy<lowerFetch>, FetchOp>(context);
  attach<DistributeBy<lowerFetchBox>, FetchBoxOp>(context);
  attach<DistributeBy<lowerStoreBox>, StoreBoxOp>(context);
  attach<DistributeBy<lowerDrain>, DrainOp>(context);
}

} // namespace kiln::lowering
