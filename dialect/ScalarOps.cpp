// The rules of ScalarOps.td that its constraints cannot state.

#include "dialect/Ops.h"

using namespace mlir;

namespace kiln::ir {
namespace {

LogicalResult verifyExtreme(Operation *op, BinaryKind kind) {
  if (kind == BinaryKind::Min || kind == BinaryKind::Max)
    return success();
  return op->emitOpError("takes min or max, but found ") << stringifyBinaryKind(kind);
}

bool castsTogether(DType element, size_t count) {
  if (element == DType::F4E2M1)
    return count == 8;
  if (element == DType::I8 || element == DType::U8)
    return count == 2 || count == 4;
  return isStorage(element) && count > 1;
}

} // namespace

LogicalResult DivideAllOp::verify() {
  if (getNumerators().empty() || getNumerators().size() != getQuotients().size())
    return emitOpError("needs a quotient for each of one or more numerators, but has ")
           << getQuotients().size() << " for " << getNumerators().size();
  return success();
}

LogicalResult PairExtremeOp::verify() { return verifyExtreme(*this, getKind()); }

LogicalResult PairReduceOp::verify() { return verifyExtreme(*this, getKind()); }

bool PairCompareOp::existsFor(DType half, const Features &features) {
  return half == DType::F16 || features.comparesBf16;
}

bool CastPackOp::existsFor(DType element, size_t count, const Features &features) {
  // The conversions to 8-bit floats also gather the signs of 4-bit ones.
  const bool needsFp8 = isStorage(element) && bitWidth(element) <= 8;
  return castsTogether(element, count) && (features.convertsFp8 || !needsFp8);
}

LogicalResult CastPackOp::verify() {
  const DType element = dtypeOf(getElement()), word = dtypeOf(getType());
  const size_t count = getInputs().size();
  if (!castsTogether(element, count))
    return emitOpError("cannot cast ") << count << " values to " << getElement() << " together";
  if (!isUnsigned(word) || count * bitWidth(element) != bitWidth(word))
    return emitOpError("must fill an unsigned word, but puts ")
           << count << " of " << getElement() << " in " << getType();
  return success();
}

} // namespace kiln::ir
