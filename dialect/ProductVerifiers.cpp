// The rules of ProductOps.td, RingOps.td and UnitOps.td.

#include "dialect/Rules.h"

using namespace mlir;

namespace kiln::ir {
namespace {

/// Of a tile or a buffer.
std::pair<ArrayRef<int64_t>, Type> shapeAndElementOf(Value array) {
  if (auto buffer = dyn_cast<SharedType>(array.getType()))
    return {buffer.getShape(), buffer.getElementType()};
  return {shapeOf(array.getType()), elementOf(array.getType())};
}

LogicalResult verifyProduct(Operation *op, Value a, Value b) {
  const auto [left, element] = shapeAndElementOf(a);
  const auto [right, otherElement] = shapeAndElementOf(b);
  if (left.size() != 2 || right.size() != 2 || left[1] != right[0])
    return op->emitOpError("multiplies [M, K] by [K, N], but found ")
           << a.getType() << " and " << b.getType();
  const std::optional<DType> sums = DotOp::resultTypeFor(dtypeOf(element));
  if (!sums || element != otherElement)
    return op->emitOpError("takes two operands of bf16, f16, f32 or i8, but found ")
           << element << " and " << otherElement;
  return verifyShape(op, op->getResult(0).getType(), {left[0], right[1]},
                     typeOf(*sums, op->getContext()));
}

LogicalResult verifyInRing(Operation *op, Value buffer) {
  auto alloc = buffer.getDefiningOp<SharedAllocOp>();
  return alloc && alloc.getRing() ? success() : op->emitOpError("needs a buffer that is in a ring");
}

LogicalResult verifyOrigin(Operation *op, TensorMapAttr map, ValueRange origin) {
  if (origin.size() == map.getAxes().size())
    return success();
  return op->emitOpError("needs one index for each of ")
         << map.getAxes().size() << " axes, but has " << origin.size();
}

LogicalResult verifySums(Operation *op, Type element, TypeRange starts) {
  const std::optional<DType> sums = DotOp::resultTypeFor(dtypeOf(element));
  if (!sums || dtypeOf(element) == DType::F32)
    return op->emitOpError("takes bf16, f16 or i8, but found ") << element;
  const auto isSum = [&](Type type) { return dtypeOf(type) == *sums; };
  if (!llvm::all_of(op->getResultTypes(), isSum) ||
      (!starts.empty() && starts != op->getResultTypes()))
    return op->emitOpError("needs a start and a result of ") << nameOf(*sums) << " for each sum";
  return success();
}

} // namespace

std::optional<DType> DotOp::resultTypeFor(DType operands) {
  if (llvm::is_contained({DType::BF16, DType::F16, DType::F32}, operands))
    return DType::F32;
  return operands == DType::I8 ? std::optional(DType::I32) : std::nullopt;
}

LogicalResult DotOp::verify() { return verifyProduct(*this, getA(), getB()); }

SmallVector<Value, 2> MultiplyOp::getBuffers() {
  if (isTile(getA()))
    return {getB()};
  return {getA(), getB()};
}

void MultiplyOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &use : getOperation()->getOpOperands())
    if (!isTile(use.get()))
      effects.emplace_back(MemoryEffects::Read::get(), &use);
}

LogicalResult MultiplyOp::verify() {
  if (failed(verifyProduct(*this, getA(), getB())))
    return failure();
  const Type element = getB().getType().getElementType();
  if (element.isF32() != (getBy() == Multiplier::Fma))
    return emitOpError("cannot multiply ") << element << " by " << stringifyMultiplier(getBy());
  return success();
}

LogicalResult SettleOp::verify() {
  if (!getTile() != !getResult())
    return emitOpError("has a result just where it has a tile");
  return getTile() ? verifyShape(*this, getResult().getType(), getTile().getType().getShape(),
                                 getTile().getType().getElementType())
                   : success();
}

RingOpenOp RingOpenOp::of(Value gates) {
  const auto found = llvm::find_if(gates.getUsers(), llvm::IsaPred<RingOpenOp>);
  return found == gates.user_end() ? nullptr : cast<RingOpenOp>(*found);
}

unsigned RingOpenOp::getStages() { return getRing().getType().getShape().front(); }

LogicalResult RingOpenOp::verify() {
  const SharedType gates = getRing().getType();
  if (gates.getShape().size() != 2 || gates.getShape()[1] != 2 ||
      !gates.getElementType().isUnsignedInteger(64))
    return emitOpError("needs two gates of ui64 for each stage, but found ") << gates;
  return success();
}

LogicalResult FetchOp::verify() {
  const SharedType buffer = getBuffer().getType();
  return failure(
      failed(verifyInRing(*this, getBuffer())) ||
      failed(verifyShape(*this, getValue().getType(), buffer.getShape(), buffer.getElementType())));
}

LogicalResult FetchBoxOp::verify() {
  return failure(failed(verifyInRing(*this, getBuffer())) ||
                 failed(verifyOrigin(*this, getMap(), getOrigin())));
}

LogicalResult StoreBoxOp::verify() { return verifyOrigin(*this, getMap(), getOrigin()); }
LogicalResult ReadBoxOp::verify() { return verifyOrigin(*this, getMap(), getOrigin()); }
LogicalResult WriteBoxOp::verify() { return verifyOrigin(*this, getMap(), getOrigin()); }

LogicalResult ReadCellsOp::verify() {
  if (getNumResults() == 2 || getNumResults() == 4)
    return success();
  return emitOpError("reads 2 or 4 cells, but found ") << getNumResults();
}

LogicalResult WarpMmaOp::verify() {
  if (getA().size() != 4 || getB().size() != 2 || getStarts().size() != 4)
    return emitOpError("needs 4 cells of a, 2 of b and 4 sums");
  return verifySums(*this, getElement(), getStarts().getTypes());
}

LogicalResult GroupMmaOp::verify() {
  const size_t instructions = getBands() * getBPanels().getOffsets().size();
  const bool hasOperands =
      getAPanels() ? getA().size() == 1 && getAPanels()->getOffsets().size() == instructions
                   : getA().size() == 4 * instructions;
  if (instructions == 0 || !hasOperands)
    return emitOpError("needs a part of a for each of its ") << instructions << " instructions";
  if (getNumResults() == 0 || getNumResults() % (4 * getBands()) != 0)
    return emitOpError("needs 4 sums for each band and 8 columns, but found ") << getNumResults();
  return verifySums(*this, getElement(), getStarts().getTypes());
}

LogicalResult GroupWaitOp::verify() {
  return getSums().getTypes() == getResultTypes()
             ? success()
             : emitOpError("gives back the sums that it takes");
}

} // namespace kiln::ir
