// A kernel at memory speed has about 20 instructions for each element, so these count each one and
// do not branch. Coefficients are listed from the constant term up.

#include "codegen/math/Functions.h"

#include "dialect/Ops.h"

#include <bit>
#include <limits>
#include <numbers>

using namespace llvm;

namespace kiln::codegen {
namespace {

constexpr float kLog2e = std::numbers::log2e_v<float>, kLog2eRest = 1.925963e-08F;
constexpr float kLn2 = std::numbers::ln2_v<float>, kLn2Rest = -1.9046542e-09F;
constexpr float kLeastNormal = std::numeric_limits<float>::min();

/// Adding this leaves a float's integer part in its low bits.
constexpr float kShift = 0x1.8p23F;
/// The same with the bias added, so that those bits are a power of two's exponent field.
constexpr float kExponentShift = kShift + 127;

Value *polynomial(ScalarBuilder &b, Value *x, ArrayRef<float> coefficients) {
  Value *sum = b.f32(coefficients.back());
  for (float coefficient : reverse(coefficients.drop_back()))
    sum = b.fma(sum, x, b.f32(coefficient));
  return sum;
}

Value *clampToDomain(ScalarBuilder &b, ir::UnaryKind function, Value *x) {
  const ir::UnguardedOp::Domain domain = *ir::UnguardedOp::domainOf(function);
  return b.minimum(b.maximum(x, b.f32(domain.low)), b.f32(domain.high));
}

/// 2^n from `n + kExponentShift`: 0 for -127, and infinity for 128.
Value *powerOfTwo(ScalarBuilder &b, Value *shifted) {
  return b.floatOf(b.CreateShl(b.bitsOf(shifted), 23));
}

/// 2^(n + fraction), for a fraction from 0 to 1.
Value *scaledExp2(ScalarBuilder &b, Value *shifted, Value *fraction) {
  Value *mantissa = polynomial(
      b, fraction, {1, 0.6931513F, 0.2401646F, 0.055799514F, 0.009017481F, 0.0018669525F});
  return b.CreateFMul(mantissa, powerOfTwo(b, shifted));
}

/// e^x for `x` that is not positive: more exact than `emitExp`, and with subnormal results.
Value *expOfNegative(ScalarBuilder &b, Value *x) {
  constexpr float kRaisedShift = kExponentShift + 64;
  x = b.maximum(x, b.f32(-105));
  Value *shifted = b.fma(x, b.f32(kLog2e), b.f32(kRaisedShift));
  Value *whole = b.CreateFSub(shifted, b.f32(kRaisedShift));
  Value *rest = b.fma(whole, b.f32(-kLn2Rest), b.fma(whole, b.f32(-kLn2), x));
  SmallVector<float> terms = {
      1, 1, 0.49999994F, 0.16666521F, 0.041668277F, 0.008368687F, 0.0013819825F};
  for (float &term : terms)
    term *= 0x1p-64F;
  Value *mantissa = polynomial(b, rest, terms);
  return b.CreateFMul(mantissa, powerOfTwo(b, shifted));
}

/// A logarithm in one base.
struct Base {
  float ofTwo;
  std::array<float, 9> slope; ///< log(1 + f) / f, for 1 + f from sqrt(1/2) to sqrt(2).
};

constexpr Base kBinary{1,
                       {1.442695F, -0.7213474F, 0.48090896F, -0.36070058F, 0.2879535F, -0.23901485F,
                        0.21548076F, -0.2067875F, 0.1258435F}};
constexpr Base kNatural{kLn2,
                        {1, -0.4999999F, 0.33333948F, -0.25001782F, 0.19962151F, -0.16570109F,
                         0.14916925F, -0.1430936F, 0.087394305F}};

/// `k << 23`, for the `k` that puts `x / 2^k` between sqrt(1/2) and sqrt(2).
Value *nearestExponent(ScalarBuilder &b, Value *x) {
  constexpr auto kLowest = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  return b.CreateAnd(b.CreateSub(b.bitsOf(x), b.getInt32(kLowest)), 0xFF800000);
}

Value *withoutExponent(ScalarBuilder &b, Value *x, Value *exponent) {
  return b.floatOf(b.CreateSub(b.bitsOf(x), exponent));
}

/// log(2^k * (1 + fraction)) + offset.
Value *logOfParts(ScalarBuilder &b, Value *exponent, Value *fraction, Value *offset,
                  const Base &base) {
  Value *whole =
      b.fma(b.CreateSIToFP(exponent, b.getFloatTy()), b.f32(base.ofTwo * 0x1p-23F), offset);
  return b.fma(polynomial(b, fraction, base.slope), fraction, whole);
}

/// log(x) + offset, for `x` that is positive, normal and finite.
Value *logOfOrdinary(ScalarBuilder &b, Value *x, Value *offset, const Base &base) {
  Value *exponent = nearestExponent(b, x);
  Value *fraction = b.CreateFSub(withoutExponent(b, x, exponent), b.f32(1));
  return logOfParts(b, exponent, fraction, offset, base);
}

/// The logarithm of `x`, which is not subnormal, if that is infinite or NaN. Else `ordinary`.
Value *logOrEdge(ScalarBuilder &b, Value *x, Value *ordinary) {
  Value *edge = b.logAtEdges(x);
  Value *isFinite = b.CreateFCmpOLT(b.abs(edge), ConstantFP::getInfinity(x->getType()));
  return b.CreateSelect(isFinite, ordinary, edge);
}

Value *logarithm(ScalarBuilder &b, Value *x, const Base &base) {
  Value *isSubnormal = b.CreateFCmpOLT(x, b.f32(kLeastNormal));
  x = b.CreateSelect(isSubnormal, b.CreateFMul(x, b.f32(0x1p32F)), x);
  Value *offset = b.CreateSelect(isSubnormal, b.f32(-32 * base.ofTwo), b.f32(0));
  return logOrEdge(b, x, logOfOrdinary(b, x, offset, base));
}

Value *unguardedLogarithm(ScalarBuilder &b, Value *x, const Base &base) {
  Value *result = logOfOrdinary(b, x, b.f32(0), base);
  return b.CreateSelect(b.CreateFCmpOLT(x, ConstantFP::getInfinity(x->getType())), result, x);
}

/// `x / y` where `reciprocal` may be used, and nothing underflows.
Value *divideInRange(ScalarBuilder &b, Value *x, Value *y) {
  Value *inverse = b.reciprocal(y), *estimate = b.CreateFMul(x, inverse);
  return b.fma(b.fma(b.CreateFNeg(estimate), y, x), inverse, estimate);
}

/// An angle is `quarters * pi/2 + rest`, of which the quarters' lowest two bits matter.
struct Angle {
  Value *quarters;
  Value *rest;
};

constexpr float kLargeAngle = 0x1p16F;

/// Subtracts a multiple of pi/2, held in three floats (Cody and Waite).
Angle reduceSmallAngle(ScalarBuilder &b, Value *x) {
  Value *shifted = b.fma(x, b.f32(2 * std::numbers::inv_pi_v<float>), b.f32(kShift));
  Value *whole = b.CreateFSub(shifted, b.f32(kShift));
  for (float part : {1.5707964F, -4.371139e-08F, -1.7151245e-15F})
    x = b.fma(whole, b.f32(-part), x);
  return {b.bitsOf(shifted), x};
}

/// Multiplies the mantissa by the only 96 bits of 2/pi that affect the result (Payne and Hanek).
/// The product counts quarter turns, in fixed point with 62 bits of fraction.
Angle reduceLargeAngle(ScalarBuilder &b, Value *x) {
  // 2/pi * 2^198, from the lowest word.
  constexpr std::array<uint64_t, 4> kWords = {0xD8A5664F10E4107F, 0x09D5F47D4D377036,
                                              0xBE60DB9391054A7F, 0x28};
  Value *bits = b.CreateZExt(b.bitsOf(x), b.getInt64Ty());
  Value *mantissa = b.CreateOr(b.CreateAnd(bits, 0x7FFFFF), 0x800000);
  Value *skipped = b.CreateSub(b.getInt64(254), b.CreateLShr(bits, 23));
  Value *skipsWord = b.CreateICmpSGE(skipped, b.getInt64(64));
  Values words;
  for (unsigned i = 0; i < 3; ++i)
    words.push_back(b.CreateSelect(skipsWord, b.getInt64(kWords[i + 1]), b.getInt64(kWords[i])));
  const auto funnel = [&](Value *high, Value *low, Value *count) {
    return b.CreateIntrinsic(b.getInt64Ty(), Intrinsic::fshr, {high, low, count});
  };
  Value *low = funnel(words[1], words[0], skipped);
  Value *high = funnel(funnel(words[2], words[1], skipped), low, b.getInt64(32));
  Value *carry = b.CreateLShr(b.CreateMul(mantissa, b.CreateAnd(low, 0xFFFFFFFF)), 32);
  Value *product = b.CreateAdd(b.CreateMul(mantissa, high), carry);

  Value *nearest = b.CreateLShr(b.CreateAdd(product, b.getInt64(uint64_t{1} << 61)), 62);
  Value *rest = b.CreateFMul(b.CreateSIToFP(b.CreateShl(product, 2), b.getDoubleTy()),
                             ConstantFP::get(b.getDoubleTy(), std::numbers::pi * 0x1p-65));
  // `x * 0` is NaN for an infinite angle.
  return {b.CreateTrunc(nearest, b.getInt32Ty()),
          b.fma(x, b.f32(0), b.CreateFPTrunc(rest, b.getFloatTy()))};
}

/// sin(x + quarters * pi/2), for `x` that is not negative.
Value *turnedSine(ScalarBuilder &b, Value *x, unsigned quarters) {
  const auto reduceLarge = [&] {
    Value *pair = b.outOfLine("reduce_angle", b.getInt64Ty(), x, [&](Value *x) {
      const Angle angle = reduceLargeAngle(b, x);
      return b.join({angle.quarters, b.bitsOf(angle.rest)});
    });
    return Values{b.CreateTrunc(pair, b.getInt32Ty()),
                  b.floatOf(b.CreateTrunc(b.CreateLShr(pair, 32), b.getInt32Ty()))};
  };
  const Values angle = b.ifElse(b.CreateFCmpOGE(x, b.f32(kLargeAngle)), reduceLarge, [&] {
    const Angle small = reduceSmallAngle(b, x);
    return Values{small.quarters, small.rest};
  });
  Value *quadrant = b.CreateAdd(angle[0], b.getInt32(quarters)), *rest = angle[1];

  Value *square = b.CreateFMul(rest, rest), *cube = b.CreateFMul(square, rest);
  Value *sine =
      b.fma(polynomial(b, square, {-0.16666654F, 0.008332106F, -0.00019507846F}), cube, rest);
  Value *cosine = polynomial(b, square, {1, -0.5F, 0.041666646F, -0.0013887298F, 2.4430088e-05F});
  Value *value = b.bitsOf(b.CreateSelect(b.CreateTrunc(quadrant, b.getInt1Ty()), cosine, sine));
  return b.floatOf(b.CreateXor(value, b.CreateShl(b.CreateAnd(quadrant, 2), 30)));
}

} // namespace

Value *emitExp2(ScalarBuilder &b, Value *x) {
  return emitUnguardedExp2(b, clampToDomain(b, ir::UnaryKind::Exp2, x));
}

Value *emitUnguardedExp2(ScalarBuilder &b, Value *x) {
  Value *shifted = b.floorPlus(x, 1, kExponentShift);
  return scaledExp2(b, shifted, b.CreateFSub(x, b.CreateFSub(shifted, b.f32(kExponentShift))));
}

Value *emitExp(ScalarBuilder &b, Value *x) {
  return emitUnguardedExp(b, clampToDomain(b, ir::UnaryKind::Exp, x));
}

Value *emitUnguardedExp(ScalarBuilder &b, Value *x) {
  Value *shifted = b.floorPlus(x, kLog2e, kExponentShift);
  Value *fraction = b.fma(x, b.f32(kLog2e), b.CreateFSub(b.f32(kExponentShift), shifted));
  return scaledExp2(b, shifted, b.fma(x, b.f32(kLog2eRest), fraction));
}

Value *emitLog(ScalarBuilder &b, Value *x) { return logarithm(b, x, kNatural); }

Value *emitLog2(ScalarBuilder &b, Value *x) { return logarithm(b, x, kBinary); }

Value *emitUnguardedLog(ScalarBuilder &b, Value *x) { return unguardedLogarithm(b, x, kNatural); }

Value *emitUnguardedLog2(ScalarBuilder &b, Value *x) { return unguardedLogarithm(b, x, kBinary); }

Value *emitLog1p(ScalarBuilder &b, Value *x) {
  // The rounded sum gives only the exponent. The fraction is `x / 2^k + (1 / 2^k - 1)`, where the
  // 1 is written as 4 / 4 so that it stays normal for every k.
  Value *sum = b.CreateFAdd(x, b.f32(1)), *exponent = nearestExponent(b, sum);
  Value *constant = b.fma(withoutExponent(b, b.f32(4), exponent), b.f32(0.25F), b.f32(-1));
  Value *fraction = b.CreateFAdd(withoutExponent(b, x, exponent), constant);
  Value *result = logOfParts(b, exponent, fraction, b.f32(0), kNatural);
  return logOrEdge(b, sum, b.CreateCopySign(result, x));
}

Value *emitTanh(ScalarBuilder &b, Value *x) {
  // tanh(x) = h / (h + 1) for h = (e^2x - 1) / 2, which loses nothing near 0.
  Value *magnitude = b.minimum(b.abs(x), b.f32(10));
  Value *shifted = b.fma(magnitude, b.f32(2 * kLog2e), b.f32(kExponentShift));
  Value *rest = b.fma(b.CreateFSub(shifted, b.f32(kExponentShift)), b.f32(-kLn2 / 2), magnitude);
  Value *curve =
      polynomial(b, rest, {0.99999994F, 0.66666186F, 0.33333948F, 0.13386035F, 0.044386227F});
  Value *ofRest = b.fma(curve, b.CreateFMul(rest, rest), rest);
  Value *scale = powerOfTwo(b, shifted);
  Value *h = b.fma(ofRest, scale, b.fma(scale, b.f32(0.5F), b.f32(-0.5F)));
  return b.CreateCopySign(divideInRange(b, h, b.CreateFAdd(h, b.f32(1))), x);
}

Value *emitSigmoid(ScalarBuilder &b, Value *x) {
  Value *small = expOfNegative(b, b.CreateFNeg(b.abs(x)));
  Value *ofMagnitude = b.reciprocal(b.CreateFAdd(small, b.f32(1)));
  Value *ofNegative = b.CreateFMul(ofMagnitude, small);
  return b.CreateSelect(b.CreateFCmpOLT(x, b.f32(0)), ofNegative, ofMagnitude);
}

Value *emitErf(ScalarBuilder &b, Value *x) {
  Value *magnitude = b.minimum(b.abs(x), b.f32(4));
  Value *slope = polynomial(b, b.CreateFMul(magnitude, magnitude),
                            {1.1283791F, -0.37612218F, 0.11278958F, -0.026660467F, 0.0048213666F,
                             -0.00047893715F, -2.7723618e-05F});
  Value *near = b.CreateFMul(slope, magnitude);
  Value *log2OfErfc = polynomial(b, b.CreateFSub(magnitude, b.f32(1)),
                                 {-2.6684167F, -3.8072214F, -1.2164017F, -0.059698768F,
                                  0.013946013F, -0.0023766845F, 0.00019546544F});
  Value *far = b.CreateFSub(b.f32(1), emitUnguardedExp2(b, log2OfErfc));
  return b.CreateCopySign(b.CreateSelect(b.CreateFCmpOLT(magnitude, b.f32(1)), near, far), x);
}

Value *emitSin(ScalarBuilder &b, Value *x) {
  Value *ofMagnitude = b.bitsOf(turnedSine(b, b.abs(x), 0));
  return b.floatOf(b.CreateXor(ofMagnitude, b.CreateAnd(b.bitsOf(x), 0x80000000)));
}

Value *emitCos(ScalarBuilder &b, Value *x) { return turnedSine(b, b.abs(x), 1); }

} // namespace kiln::codegen
