// A product by `wgmma`. The result's registers are already in the instruction's order.

#include "lowering/thread/Operands.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Where this group's part of an operand starts, and the offset of each instruction's from there.
std::pair<Value, PanelsAttr> describe(Distributor &thread, MultiplyOp product, unsigned number,
                                      ArrayRef<IndexBits> bands) {
  ThreadBuilder &builder = thread.builder;
  const BufferOperand operand(thread, product, number);
  auto ofGroup = builder.layoutOf(product).threads.then(operand.fromResult);
  std::fill_n(ofGroup.begin(), kLaneBits + kGroupWarpBits, IndexBits());

  // None of these bits is swizzled, so offsets add.
  SmallVector<unsigned> offsets;
  for (int64_t depth = 0; depth < operand.shape.k; depth += operand.shape.stepDepth())
    for (IndexBits band : bands)
      offsets.push_back(
          operand.shared.offsets(operand.fromResult(band) | operand.shape.atDepth(number, depth))
              .value());
  return {builder.add(operand.start,
                      builder.apply(ofGroup.then(operand.shared.offsets), thread.firstOfWarp)),
          PanelsAttr::get(builder.getContext(), operand.panels.lineBytes(),
                          operand.panels.panelBytes(), operand.isTransposed(), offsets)};
}

} // namespace

void multiplyByWgmma(Distributor &thread, MultiplyOp product) {
  ThreadBuilder &builder = thread.builder;
  const ProductShape shape = shapeOfProduct(product);
  const auto bands =
      (builder.layoutOf(product).inRegisters() & shape.rows() & ~shape.row(3)).subsets();

  Values a;
  PanelsAttr aPanels;
  if (isTile(product.getA())) {
    for (int64_t depth = 0; depth < shape.k; depth += shape.stepDepth())
      for (IndexBits band : bands)
        a.append(cellsInRegisters(thread, product, band, depth));
  } else {
    std::tie(a.emplace_back(), aPanels) = describe(thread, product, 0, bands);
  }
  const auto [b, bPanels] = describe(thread, product, 1, IndexBits());

  const Values &starts = thread.registersOf(product.getStart());
  auto chain = GroupMmaOp::create(
      builder, ValueRange(starts).getTypes(), product.getB().getType().getElementType(), a, b,
      llvm::all_of(starts, isZero) ? Values() : starts, aPanels, bPanels, bands.size());
  thread.define(product, Values(chain.getSums()));
}

} // namespace kiln::lowering
