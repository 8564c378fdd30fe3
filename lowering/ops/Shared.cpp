// The operations on buffers, and a merged store, which always needs one.

#include "lowering/ops/Families.h"
#include "lowering/thread/SharedRanges.h"
#include "lowering/thread/SharedTiles.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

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
  attach<AnyLayouts, MergedStoreOp, SharedScatterOp>(context);
  attach<OneLayout, SharedStoreOp, SharedLoadOp, SharedTakeOp>(context);

  attach<ExpandBy<MergedStoreOp, expandMergedStore>, MergedStoreOp>(context);

  attach<DistributeBy<lowerToNothing>, SharedAllocOp>(context); // Its users read its offset.
  attach<DistributeBy<lowerSharedStore>, SharedStoreOp>(context);
  attach<DistributeBy<lowerSharedLoad>, SharedLoadOp>(context);
  attach<DistributeBy<lowerSharedTake>, SharedTakeOp>(context);
  attach<DistributeBy<lowerSharedScatter>, SharedScatterOp>(context);
  attach<DistributeBy<lowerSharedCopy>, SharedCopyOp>(context);
}

} // namespace kiln::lowering
