#include "codegen/math/Encodings.h"

#include <cmath>

using namespace llvm;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

constexpr unsigned kF32Mantissa = 23;
constexpr int kF32Bias = 127;
constexpr uint32_t kF32Sign = 0x80000000, kF32Exponent = 0x7F800000;

/// A storage float's encoding.
struct Format {
  unsigned exponentBits;
  unsigned mantissaBits;
  float limit;       ///< Larger magnitudes round as this does.
  unsigned infinity; ///< The code of infinity, or 0 for none.
  unsigned firstNan; ///< The least code of a NaN, or 0 for none.

  unsigned signBit() const { return exponentBits + mantissaBits; }
  unsigned magnitudeMask() const { return (1U << signBit()) - 1; }
  int bias() const { return (1 << (exponentBits - 1)) - 1; }
};

Format formatOf(DType dtype) {
  switch (dtype) {
  case DType::BF16:
    return {8, 7, INFINITY, 0x7F80, 0x7F81};
  case DType::F16:
    return {5, 10, 65536, 0x7C00, 0x7C01}; // 2^16 has the code of infinity.
  case DType::F8E5M2:
    return {5, 2, 57344, 0x7C, 0x7D};
  case DType::F8E4M3:
    return {4, 3, 448, 0, 0x7F};
  case DType::F4E2M1:
    return {2, 1, 6, 0, 0};
  default:
    llvm_unreachable("not a storage type");
  }
}

Value *magnitudeIsAtLeast(ScalarBuilder &b, Value *code, const Format &format, unsigned least) {
  return b.CreateICmpUGE(b.CreateAnd(code, format.magnitudeMask()),
                         ConstantInt::get(code->getType(), least));
}

/// Lines the fields up with those of `f32`. One multiplication then mends the bias, and normalises
/// subnormals.
Value *decode(ScalarBuilder &b, Value *code, const Format &format) {
  code = b.CreateZExt(code, b.getInt32Ty());
  Value *spread = b.CreateAShr(b.CreateShl(code, 31 - format.signBit()), 8 - format.exponentBits);
  Value *bits = b.CreateAnd(spread, kF32Sign | format.magnitudeMask()
                                                   << (kF32Mantissa - format.mantissaBits));
  Value *value = b.CreateFMul(b.floatOf(bits), b.f32(std::ldexp(1.0F, kF32Bias - format.bias())));
  if (!format.firstNan)
    return value;
  Value *isSpecial =
      magnitudeIsAtLeast(b, code, format, format.infinity ? format.infinity : format.firstNan);
  return b.CreateSelect(isSpecial, b.floatOf(b.CreateOr(bits, kF32Exponent)), value);
}

/// The nearest magnitude that the format has, as an `f32`; the limit for a NaN.
Value *roundMagnitude(ScalarBuilder &b, Value *x, const Format &format) {
  // `big * scale` has its last place where the format has, so subtracting from it rounds there. In
  // a tie that place holds 0, so the tie goes to even. Subnormals are spaced as the first binade.
  Value *magnitude = b.atMost(b.abs(x), format.limit);
  Value *big = b.atLeast(magnitude, std::ldexp(1.5F, 1 - format.bias()));
  Value *scale = b.f32(static_cast<float>(1U << (kF32Mantissa - format.mantissaBits)));
  Value *difference = b.fma(big, scale, b.CreateFNeg(magnitude));
  return b.fma(big, scale, b.CreateFNeg(difference));
}

Value *signOf(ScalarBuilder &b, Value *x, const Format &format) {
  return b.CreateLShr(b.CreateAnd(b.bitsOf(x), kF32Sign), 31 - format.signBit());
}

/// The inverse of `decode`, for a format with a NaN.
Value *encode(ScalarBuilder &b, Value *x, const Format &format) {
  Value *aligned =
      b.CreateFMul(roundMagnitude(b, x, format), b.f32(std::ldexp(1.0F, format.bias() - kF32Bias)));
  Value *code = b.CreateLShr(b.bitsOf(aligned), kF32Mantissa - format.mantissaBits);
  code = b.CreateSelect(b.isNan(x), b.getInt32(format.magnitudeMask()), code);
  return b.CreateOr(code, signOf(b, x, format));
}

/// As a function of the magnitude, the code is the lowest of four lines: one for each spacing, and
/// the limit. Adding 2^23 rounds each into a word's low bits, and a NaN's bits are above them all.
Value *encodeF4(ScalarBuilder &b, Value *x) {
  constexpr float kShift = 0x1p23F;
  const Format format = formatOf(DType::F4E2M1);
  Value *magnitude = b.abs(x), *code = b.bitsOf(b.f32(kShift + 7));
  for (auto [slope, start] : {std::pair(2.0F, 0.0F), {1.0F, 2.0F}, {0.5F, 4.0F}}) {
    Value *line = b.fma(magnitude, b.f32(slope), b.f32(kShift + start));
    code = b.CreateBinaryIntrinsic(Intrinsic::umin, code, b.bitsOf(line));
  }
  return b.CreateOr(code, signOf(b, b.atMost(x, format.limit), format));
}

Value *encodeBf16(ScalarBuilder &b, Value *x) {
  Value *bits = b.bitsOf(x);
  Value *half = b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, 16), 1), b.getInt32(0x7FFF));
  Value *rounded = b.CreateLShr(b.CreateAdd(bits, half), 16);
  return b.CreateSelect(b.isNan(x), b.getInt32(0x7FFF), rounded);
}

} // namespace

Value *decodeStorage(ScalarBuilder &b, Value *code, DType from) {
  if (from == DType::BF16)
    return b.floatOf(b.CreateShl(b.CreateZExt(code, b.getInt32Ty()), 16));
  return b.routine("from_" + support::nameOf(from), b.getFloatTy(), code,
                   [&](Value *code) { return decode(b, code, formatOf(from)); });
}

Value *encodeStorage(ScalarBuilder &b, Value *x, DType to) {
  if (to == DType::F4E2M1)
    return b.CreateTrunc(encodeF4(b, x), b.typeOf(to));
  return b.CreateTrunc(to == DType::BF16 ? encodeBf16(b, x) : encode(b, x, formatOf(to)),
                       b.typeOf(to));
}

Value *isNanCode(ScalarBuilder &b, Value *code, DType dtype) {
  const Format format = formatOf(dtype);
  return format.firstNan ? magnitudeIsAtLeast(b, code, format, format.firstNan) : b.getFalse();
}

Value *emitRoundToF4(ScalarBuilder &b, Value *value, bool isMagnitude) {
  const char *name = isMagnitude ? "round_magnitude_to_f4" : "round_to_f4";
  return b.routine(name, b.getFloatTy(), value, [&](Value *x) {
    const Format format = formatOf(DType::F4E2M1);
    Value *magnitude = roundMagnitude(b, x, format);
    return isMagnitude ? magnitude : b.CreateCopySign(magnitude, b.atMost(x, format.limit));
  });
}

} // namespace kiln::codegen
