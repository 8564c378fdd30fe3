#include "lowering/thread/Operands.h"

#include "lowering/thread/Rings.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

SharedType bufferTypeOf(MultiplyOp product, unsigned operand) {
  return cast<SharedType>(product->getOperand(operand).getType());
}

} // namespace

BufferOperand::BufferOperand(Distributor &thread, MultiplyOp product, unsigned operand)
    : number(operand), shape(shapeOfProduct(product)),
      panels(Panels::of(bufferTypeOf(product, operand))),
      shared(SharedLayout::of(bufferTypeOf(product, operand))),
      fromResult(shape.toOperand(operand)),
      start(startOfStage(thread, product->getOperand(operand), RingStage::Taken)),
      builder(thread.builder) {}

BufferOperand::Base BufferOperand::baseOf(const BitMap<ThreadBits, IndexBits> &places) const {
  const BitMap<ThreadBits, OffsetBits> offsets = places.then(shared.offsets);
  return {builder.fromThread(offsets), offsets.reach()};
}

/// On bits that no base has, the XOR is an addition, which the instruction does for free.
Value BufferOperand::addressOf(const Base &base, IndexBits index) const {
  const OffsetBits offset = shared.offsets(index), flipped = offset & base.reach;
  const Value varying = builder.binary(BinaryKind::Xor, base.offset, flipped.value());
  return builder.add(builder.add(start, varying), (offset ^ flipped).value());
}

Values cellsInRegisters(Distributor &thread, MultiplyOp product, IndexBits row, int64_t depth) {
  const ProductShape shape = shapeOfProduct(product);
  const Layout layout = thread.builder.layoutOf(product.getA());
  const Registers &held = thread.registersOf(product.getA());
  Values cells;
  for (const int64_t half : {depth, depth + shape.stepDepth() / 2})
    for (const IndexBits rows : {row, row | shape.row(3)}) {
      Values elements;
      for (int64_t k = half; elements.size() * shape.elementBytes < kWordBytes; ++k)
        elements.push_back(
            held[layout.registers.preimage(shape.toOperand(0)(rows) | shape.atDepth(0, k))]);
      cells.append(thread.builder.toWords(elements));
    }
  return cells;
}

} // namespace kiln::lowering
