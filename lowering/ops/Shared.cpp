// The operations on buffers, and the two that always need one: `take` and a merged store.

#include "lowering/ops/Families.h"
#include "lowering/thread/SharedRanges.h"
#include "lowering/thread/SharedTiles.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The input goes through a buffer, so it may have any layout.
struct TakeLayouts : GroupedLayouts<TakeLayouts> {
  static void tie(Operation *op, LayoutTies &ties) {
    ties.tie(cast<TakeOp>(op).getIndexMutable(), op->getResults());
  }
  static void weigh(Operation *, LayoutGraph &, double) {}
};

ExchangeBuilder::Tiles expandTake(ExchangeBuilder &builder, TakeOp op) {
  const TileType input = op.getInput().getType();
  const unsigned bits = indexBits(input), elementBytes = byteSize(dtypeOf(input));
  const unsigned storedBits = llvm::Log2_32(builder.machine.exchangeBytes() / elementBytes);
  const IndexBits unstored = IndexBits::first(bits) & ~IndexBits::first(storedBits);
  const SharedLayout layout = SharedLayout::rowMajor(bits, unstored, elementBytes);
  const Value buffer = builder.allocate(input.getShape(), input.getElementType(), &layout);
  Value result;
  for (IndexBits part : unstored.subsets()) {
    SharedStoreOp::create(builder, buffer, op.getInput(), part.value(), /*box=*/nullptr);
    result = SharedTakeOp::create(builder, op.getType(), buffer, op.getIndex(), op.getAxis(),
                                  result, part.value());
  }
  return {result};
}

ExchangeBuilder::Tiles expandMergedStore(ExchangeBuilder &builder, MergedStoreOp op) {
  const int64_t elements = op.getLength() << op.getRangeSteps().size();
  const Value buffer = builder.allocate(elements, op.getTensor().getType().getElementType());
  SharedScatterOp::create(builder, buffer, op.getValues(), op.getPlaces());
  SharedCopyOp::create(builder, buffer, op.getTensor(), op.getOrigin(), op.getRangeSteps(),
                       op.getStream());
  return {};
}

} // namespace

void attachSharedModels(MLIRContext &context) {
  attach<TakeLayouts, TakeOp>(context);
  attach<AnyLayouts, MergedStoreOp, SharedScatterOp>(context);
  attach<OneLayout, SharedStoreOp, SharedLoadOp, SharedTakeOp>(context);

  attach<ExpandBy<TakeOp, expandTake>, TakeOp>(context);
  attach<ExpandBy<MergedStoreOp, expandMergedStore>, MergedStoreOp>(context);

  attach<DistributeBy<lowerToNothing>, SharedAllocOp>(context); // Its users read its offset.
  attach<DistributeBy<lowerSharedStore>, SharedStoreOp>(context);
  attach<DistributeBy<lowerSharedLoad>, SharedLoadOp>(context);
  attach<DistributeBy<lowerSharedTake>, SharedTakeOp>(context);
  attach<DistributeBy<lowerSharedScatter>, SharedScatterOp>(context);
  attach<DistributeBy<lowerSharedCopy>, SharedCopyOp>(context);
}

} // namespace kiln::lowering
