#include "codegen/math/Casts.h"

#include "codegen/math/Encodings.h"

#include "llvm/ADT/APSInt.h"

using namespace llvm;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

Value *widen(ScalarBuilder &b, Value *code, DType from) {
  if (from == DType::F16)
    return b.widenF16(code);
  if (from == DType::F8E5M2) // The upper half of an `f16`.
    return b.widenF16(b.CreateShl(b.CreateZExt(code, b.getInt16Ty()), 8));
  if (from == DType::F8E4M3 && b.features.convertsFp8)
    return b.callPure(placeholder::kWidenE4M3, b.getFloatTy(), code);
  return decodeStorage(b, code, from);
}

Value *narrow(ScalarBuilder &b, Value *x, DType to) {
  const unsigned width = support::bitWidth(to);
  if (width == 16 || (width == 8 && b.features.convertsFp8))
    return b.CreateTrunc(b.narrowPair(x, b.f32(0), to), b.typeOf(to));
  return b.routine("to_" + support::nameOf(to), b.typeOf(to), x,
                   [&](Value *x) { return encodeStorage(b, x, to); });
}

/// A GPU could saturate at 8 or 16 bits as it converts. But ptxas 13.0 may then keep only half of
/// the result's register, and still compare the whole of it. So these go by way of 32 bits.
Value *toShortInteger(ScalarBuilder &b, Value *x, DType to) {
  const bool isSigned = support::isSigned(to);
  const unsigned width = support::bitWidth(to);
  // ptxas makes one instruction of this only if both bytes are converted.
  if (width == 8 && x->getType()->isFloatTy())
    return b.CreateTrunc(b.shiftInBytes(b.getInt32(0), x, x, isSigned), b.typeOf(to));
  const APSInt least = APSInt::getMinValue(width, !isSigned);
  const APSInt most = APSInt::getMaxValue(width, !isSigned);
  Value *value = emitCast(b, x, x->getType()->isFloatTy() ? DType::F32 : DType::F64, DType::I32);
  value = b.CreateBinaryIntrinsic(Intrinsic::smax, value, b.getInt(least.extend(32)));
  value = b.CreateBinaryIntrinsic(Intrinsic::smin, value, b.getInt(most.extend(32)));
  return b.CreateTrunc(value, b.typeOf(to));
}

Value *toInteger(ScalarBuilder &b, Value *x, DType to) {
  if (isa<Constant>(x)) // LLVM folds its own.
    return b.CreateIntrinsic(
        b.typeOf(to), support::isSigned(to) ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat, {x});
  const unsigned width = support::bitWidth(to);
  if (width < 32)
    return toShortInteger(b, x, to);
  Value *value = b.convertToInteger(x, to);
  if (x->getType()->isFloatTy() && width == 32)
    return value;
  return b.CreateSelect(b.isNan(x), Constant::getNullValue(value->getType()), value);
}

// Rounding to odd truncates, and sets the last bit if anything was lost. A later rounding to at
// least two bits fewer then gives what one rounding of the first value would.

Value *roundF64ToOddF32(ScalarBuilder &b, Value *wide) {
  Value *nearest = b.CreateFPTrunc(wide, b.getFloatTy());
  Value *back = b.CreateFPExt(nearest, b.getDoubleTy());
  Value *magnitude = b.abs(wide);
  Value *grew = b.CreateZExt(b.CreateFCmpOGT(b.abs(back), magnitude), b.getInt32Ty());
  Value *lost = b.CreateZExt(b.CreateFCmpONE(back, wide), b.getInt32Ty());
  return b.floatOf(b.CreateOr(b.CreateSub(b.bitsOf(nearest), grew), lost));
}

/// Makes a 64-bit integer fit the 53 bits of `f64`.
Value *roundIntegerToOdd(ScalarBuilder &b, Value *value, bool isSigned) {
  constexpr uint64_t kDropped = 0x7FF, kExact = uint64_t{1} << 53;
  Value *sticky = b.CreateAdd(b.CreateAnd(value, kDropped), b.getInt64(kDropped));
  Value *rounded = b.CreateAnd(b.CreateOr(value, sticky), ~kDropped);
  Value *magnitude =
      isSigned ? b.CreateBinaryIntrinsic(Intrinsic::abs, value, b.getFalse()) : value;
  return b.CreateSelect(b.CreateICmpULT(magnitude, b.getInt64(kExact)), value, rounded);
}

/// An `f32` that rounds to the storage type `to` just as `value` does.
Value *approachStorage(ScalarBuilder &b, Value *value, DType from, DType to) {
  // Integers too long for `f32` overflow every storage type but one.
  if (support::isInteger(from) && support::bitWidth(from) >= 32 && to == DType::BF16) {
    if (support::bitWidth(from) == 64)
      value = roundIntegerToOdd(b, value, support::isSigned(from));
    value = emitCast(b, value, from, DType::F64);
  } else if (from != DType::F64) {
    return emitCast(b, value, from, DType::F32);
  }
  return b.routine("to_odd_f32", b.getFloatTy(), value,
                   [&](Value *wide) { return roundF64ToOddF32(b, wide); });
}

} // namespace

Value *emitCast(ScalarBuilder &b, Value *value, DType from, DType to) {
  if (from == to)
    return value;
  if (support::isStorage(from))
    return emitCast(b, widen(b, value, from), DType::F32, to);
  if (support::isStorage(to))
    return narrow(b, approachStorage(b, value, from, to), to);

  Type *type = b.typeOf(to);
  if (to == DType::Bool)
    return support::isFloat(from) ? b.CreateFCmpUNE(value, ConstantFP::getZero(value->getType()))
                                  : b.CreateIsNotNull(value);
  if (support::isFloat(from))
    return support::isFloat(to) ? b.CreateFPCast(value, type) : toInteger(b, value, to);
  if (support::isFloat(to))
    return support::isSigned(from) ? b.CreateSIToFP(value, type) : b.CreateUIToFP(value, type);
  return b.CreateIntCast(value, type, support::isSigned(from));
}

Value *emitBitcast(ScalarBuilder &b, Value *value, DType from, DType to) {
  Value *bits = b.bitsOf(value);
  if (support::isFloat(from) && from != DType::F4E2M1) {
    Value *isNan = support::isStorage(from) ? isNanCode(b, bits, from) : b.isNan(value);
    bits = b.CreateSelect(isNan, b.getInt(APInt::getSignedMaxValue(support::bitWidth(from))), bits);
  }
  return to == DType::F4E2M1 ? b.CreateAnd(bits, 0xF) : b.CreateBitCast(bits, b.typeOf(to));
}

} // namespace kiln::codegen
