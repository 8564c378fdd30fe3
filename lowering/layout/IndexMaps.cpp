#include "lowering/layout/IndexMaps.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

bool rearranges(Operation *op) {
  return isa_and_present<ReshapeOp, BroadcastOp, TransposeOp, SliceOp, ConvertLayoutOp>(op);
}

Rearrangement Rearrangement::of(Operation *op) {
  const Type input = op->getOperand(0).getType(), result = op->getResult(0).getType();
  if (isa<ReshapeOp, ConvertLayoutOp>(op))
    return {BitMap::identity(indexBits(result))};

  // A coordinate's bits go to the low bits of the input's coordinate, as far as it has any.
  Rearrangement rearrangement{BitMap(indexBits(result), 0)};
  auto transpose = dyn_cast<TransposeOp>(op);
  auto slice = dyn_cast<SliceOp>(op);
  for (unsigned axis = 0; axis < shapeOf(result).size(); ++axis) {
    const unsigned source = axisMask(input, transpose ? transpose.getOrder()[axis] : axis);
    for (auto [to, from] : llvm::zip(bitsOf(axisMask(result, axis)), bitsOf(source)))
      rearrangement.map[to] = 1U << from;
    if (slice && source)
      rearrangement.offset |= slice.getOffsets()[axis] << llvm::countr_zero(source);
  }
  return rearrangement;
}

unsigned combinedBits(Operation *reduceOrScan) {
  const Type input = reduceOrScan->getOperand(0).getType();
  if (auto scan = dyn_cast<ScanOp>(reduceOrScan))
    return axisMask(input, scan.getAxis());
  unsigned bits = 0;
  for (int64_t axis : cast<ReduceOp>(reduceOrScan).getAxes())
    bits |= axisMask(input, axis);
  return bits;
}

SmallVector<unsigned> reductionOrder(ReduceOp op, const Layout &layout) {
  const unsigned reduced = combinedBits(op);
  SmallVector<unsigned> order;
  if (op.getAnyOrder()) {
    for (unsigned place : {layout.inRegisters(), layout.inLanes(), layout.inWarps()})
      llvm::append_range(order, bitsOf(reduced & place));
    return order;
  }
  // The usual layout has both ends of the index in registers, so this order is cheap there.
  constexpr unsigned kLowestThree = 0b111;
  llvm::append_range(order, bitsOf(reduced & kLowestThree));
  const auto rest = bitsOf(reduced & ~kLowestThree);
  order.append(rest.rbegin(), rest.rend());
  return order;
}

unsigned spareBitOf(const Layout &layout, ArrayRef<unsigned> later) {
  for (unsigned position : llvm::reverse(later))
    if (layout.inRegisters() >> position & 1)
      return 1U << position;
  return 0;
}

} // namespace kiln::lowering
