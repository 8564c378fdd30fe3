// The rules of SharedOps.td.

#include "dialect/Rules.h"

using namespace mlir;

namespace kiln::ir {
namespace {

LogicalResult verifyPart(Operation *op, SharedType buffer, unsigned part) {
  if (!buffer.getLayout())
    return op->emitOpError("needs a buffer with a layout");
  if (part & ~buffer.getLayout().getUnstoredBits())
    return op->emitOpError("names part ")
           << part << ", but the bits that the buffer leaves out are "
           << buffer.getLayout().getUnstoredBits();
  return success();
}

LogicalResult verifyPlain(Operation *op, SharedType buffer) {
  return buffer.getLayout() ? op->emitOpError("needs a buffer with no layout") : success();
}

} // namespace

unsigned SharedAllocOp::getBytes() {
  return getType().getBytes() * (getRing() ? getRing().getType().getShape().front() : 1);
}

LogicalResult SharedAllocOp::verify() {
  if (getRing() && !RingOpenOp::of(getRing()))
    return emitOpError("is in a ring that is never opened");
  const unsigned alignment = getAlignment();
  if (getOffset().value_or(0) % alignment != 0)
    return emitOpError("needs an offset that is a multiple of ")
           << alignment << ", but found " << *getOffset();
  for (Operation *user : getBuffer().getUsers()) {
    auto effects = dyn_cast<MemoryEffectOpInterface>(user);
    if (!effects || !(effects.getEffectOnValue<MemoryEffects::Read>(getBuffer()) ||
                      effects.getEffectOnValue<MemoryEffects::Write>(getBuffer())))
      return emitOpError("is used by ") << user->getName() << ", which neither reads nor writes it";
  }
  return success();
}

LogicalResult SharedStoreOp::verify() {
  const SharedType buffer = getBuffer().getType();
  const TileType value = getValue().getType();
  const bool fits = getBox() ? isAlignedBox(value.getShape(), buffer.getShape(), *getBox())
                             : value.getShape() == buffer.getShape();
  if (!fits || value.getElementType() != buffer.getElementType())
    return emitOpError("cannot fill ") << buffer << " from " << value;
  return verifyPart(*this, buffer, getPart());
}

LogicalResult SharedLoadOp::verify() {
  const SharedType buffer = getBuffer().getType();
  return failure(
      failed(verifyShape(*this, getType(), buffer.getShape(), buffer.getElementType())) ||
      failed(verifyPart(*this, buffer, getPart())));
}

LogicalResult SharedTakeOp::verify() {
  const SharedType buffer = getBuffer().getType();
  if (failed(verifyPart(*this, buffer, getPart())))
    return failure();
  return verifyTake(*this, buffer.getShape(), buffer.getElementType(), getAxis());
}

LogicalResult SharedScatterOp::verify() {
  const SharedType buffer = getBuffer().getType();
  return failure(failed(verifyPlain(*this, buffer)) ||
                 failed(verifyPlaces(*this, getValues().getTypes(), getPlaces(),
                                     buffer.getElementType(), buffer.getCapacity())));
}

LogicalResult SharedCopyOp::verify() {
  const SharedType buffer = getBuffer().getType();
  if (buffer.getElementType() != getTensor().getType().getElementType() ||
      std::cmp_less(llvm::countr_zero<uint64_t>(buffer.getCapacity()), getRangeSteps().size()))
    return emitOpError("needs 2^")
           << getRangeSteps().size() << " equal ranges of the tensor's type, but found " << buffer;
  return verifyPlain(*this, buffer);
}

} // namespace kiln::ir
