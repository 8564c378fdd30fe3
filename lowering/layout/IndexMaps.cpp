#include "lowering/layout/IndexMaps.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A coordinate's bits go to the low bits of the input's coordinate, as far as it has any. An empty
/// `order` keeps the axes, and empty `offsets` are zeros.
Rearrangement axisByAxis(Type input, Type result, ArrayRef<int64_t> order,
                         ArrayRef<int64_t> offsets) {
  Rearrangement rearrangement{IndexMap(indexBits(result))};
  for (unsigned axis = 0; axis < shapeOf(result).size(); ++axis) {
    const IndexBits source = bitsOfAxis(input, order.empty() ? axis : order[axis]);
    for (IndexBits to = bitsOfAxis(result, axis), from = source; to && from;
         to ^= to.lowest(), from ^= from.lowest())
      rearrangement.map[to.position()] = from.lowest();
    if (!offsets.empty() && source)
      rearrangement.offset |= IndexBits(offsets[axis] << source.position());
  }
  return rearrangement;
}

} // namespace

Rearrangement Rearrangement::of(Operation *op) {
  const Type input = op->getOperand(0).getType(), result = op->getResult(0).getType();
  if (isa<ReshapeOp, ConvertLayoutOp>(op))
    return {IndexMap::identity(indexBits(result))};
  if (isa<BroadcastOp>(op))
    return axisByAxis(input, result, {}, {});
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return axisByAxis(input, result, transpose.getOrder(), {});
  if (auto slice = dyn_cast<SliceOp>(op))
    return axisByAxis(input, result, {}, slice.getOffsets());
  llvm::reportFatalInternalError("Kiln has no index map for " + op->getName().getStringRef());
}

Rearrangement Rearrangement::ofBox(SharedStoreOp store) {
  const SharedType buffer = store.getBuffer().getType();
  return axisByAxis(store.getValue().getType(),
                    TileType::get(buffer.getShape(), buffer.getElementType()), {},
                    store.getBox().value_or(ArrayRef<int64_t>()));
}

} // namespace kiln::lowering
