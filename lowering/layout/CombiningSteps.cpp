#include "lowering/layout/CombiningSteps.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

BitOrder reductionOrder(ReduceOp op, const Layout &layout) {
  const IndexBits reduced = combinedBits(op);
  BitOrder order;
  if (op.getAnyOrder()) {
    for (IndexBits place : {layout.inRegisters(), layout.inLanes(), layout.inWarps()})
      order.append((reduced & place).each());
    return order;
  }
  // The usual layout has both ends of the index in registers, so this order is cheap there.
  constexpr IndexBits kLowestThree = IndexBits::first(3);
  order = (reduced & kLowestThree).each();
  const BitOrder rest = (reduced & ~kLowestThree).each();
  order.append(rest.rbegin(), rest.rend());
  return order;
}

/// Two lanes that combine several registers can each do half of them, which halves the shuffles.
/// This is the register bit to share them out by: the last of the `later` steps' bits, or none.
IndexBits spareBitOf(const Layout &layout, ArrayRef<IndexBits> later) {
  for (IndexBits bit : llvm::reverse(later))
    if (layout.inRegisters() & bit)
      return bit;
  return {};
}

} // namespace

IndexBits combinedBits(Operation *reduceOrScan) {
  const Type input = reduceOrScan->getOperand(0).getType();
  if (auto scan = dyn_cast<ScanOp>(reduceOrScan))
    return bitsOfAxis(input, scan.getAxis());
  IndexBits bits;
  for (int64_t axis : cast<ReduceOp>(reduceOrScan).getAxes())
    bits |= bitsOfAxis(input, axis);
  return bits;
}

SmallVector<CombiningStep, 0> combiningSteps(Operation *reduceOrScan, Layout layout) {
  auto reduce = dyn_cast<ReduceOp>(reduceOrScan);
  const IndexBits combined = combinedBits(reduceOrScan);
  const BitOrder order = reduce ? reductionOrder(reduce, layout) : combined.each();
  SmallVector<CombiningStep, 0> steps;
  steps.reserve(order.size());
  for (ArrayRef<IndexBits> later = order; !later.empty();) {
    CombiningStep &step = steps.emplace_back();
    step.bit = later.consume_front();
    if (layout.inWarps() & step.bit)
      step.gathered = layout = layout.gathering(layout.inWarps() & combined);
    step.shuffles = static_cast<bool>(layout.inLanes() & step.bit);
    const IndexBits spare = step.shuffles && reduce ? spareBitOf(layout, later) : IndexBits();
    step.result = layout = spare ? layout.scattering(spare, step.bit) : layout.without(step.bit);
  }
  return steps;
}

} // namespace kiln::lowering
