// A kernel at memory speed has about 20 instructions for each element, so these count each one and
// do not branch. Coefficients are listed from the constant term up.

#include "codegen/math/Functions.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

using namespace llvm;

namespace kiln::codegen {
namespace {

constexpr float kLog2e = std::numbers::log2e_v<float>;
constexpr float kLn2 = std::numbers::ln2_v<float>, kLn2Rest = -1.9046542e-09F;
constexpr float kLeastNormal = std::numeric_limits<float>::min();

/// Adding this leaves a float's integer part in its low bits.
constexpr float kShift = 0x1.8p23F;

Value *polynomial(ScalarBuilder &b, Value *x, ArrayRef<float> coefficients) {
  Value *sum = b.f32(coefficients.back());
  for (float coefficient : reverse(coefficients.drop_back()))
    sum = b.fma(sum, x, b.f32(coefficient));
  return sum;
}

/// `x - t ln 2`, where `t` is about `x / ln 2`. It is so small that e^x is `2^t (1 + rest)`.
Value *restAfter(ScalarBuilder &b, Value *x, Value *t) {
  return b.fma(t, b.f32(-kLn2Rest), b.fma(t, b.f32(-kLn2), x));
}

/// e^x as `power + power * rest`.
struct Exponential {
  Value *power;
  Value *rest;
};

Exponential exponentialOf(ScalarBuilder &b, Value *x) {
  // An exponent that is a little low leaves a positive rest. So one maximum keeps an infinite power
  // from making a NaN, and `x` needs no clamps. Of the amounts that do so, this one gives 1 for 0,
  // no more below it, and no less above.
  constexpr float kShortfall = 107 * 0x1p-24F;
  Value *t = b.fma(x, b.f32(kLog2e), b.f32(-kShortfall));
  return {b.approximate(Approximation::Exp2, t), b.atLeast(restAfter(b, x, t), kLeastNormal)};
}

/// e^x for `x` that is not positive, with subnormal results.
Value *expOfNegative(ScalarBuilder &b, Value *x) {
  constexpr float kRaise = 64;
  x = b.maximum(x, b.f32(-105));
  Value *raised = b.CreateFAdd(b.CreateFMul(x, b.f32(kLog2e)), b.f32(kRaise));
  Value *power = b.approximate(Approximation::Exp2, raised);
  Value *rest = restAfter(b, x, b.CreateFSub(raised, b.f32(kRaise)));
  return b.CreateFMul(b.fma(power, rest, power), b.f32(std::exp2(-kRaise)));
}

/// log(1 + f) / f in one base, for 1 + f from sqrt(1/2) to sqrt(2).
using LogSlope = std::array<float, 9>;

constexpr LogSlope kBinarySlope = {1.442695F,    -0.7213474F, 0.48090896F, -0.36070058F, 0.2879535F,
                                   -0.23901485F, 0.21548076F, -0.2067875F, 0.1258435F};
constexpr LogSlope kNaturalSlope = {1,           -0.4999999F,  0.33333948F, -0.25001782F,
                                    0.19962151F, -0.16570109F, 0.14916925F, -0.1430936F,
                                    0.087394305F};

/// The hardware's logarithm is off by a fixed amount, so a polynomial takes over near 1. Elsewhere
/// `fromBinary` gives the result, from the hardware's.
Value *logarithm(ScalarBuilder &b, Value *x, const LogSlope &slope, float logOfTwo,
                 function_ref<Value *(Value *)> fromBinary) {
  constexpr float kRaise = 32;
  Value *isSubnormal = b.CreateFCmpOLT(x, b.f32(kLeastNormal));
  x = b.CreateSelect(isSubnormal, b.CreateFMul(x, b.f32(std::exp2(kRaise))), x);
  Value *binary = b.approximate(Approximation::Log2, x), *far = fromBinary(binary);
  far = b.CreateSelect(isSubnormal, b.CreateFSub(far, b.f32(kRaise * logOfTwo)), far);
  Value *fraction = b.CreateFSub(x, b.f32(1));
  Value *near = b.CreateFMul(polynomial(b, fraction, slope), fraction);
  return b.CreateSelect(b.CreateFCmpOLT(b.abs(binary), b.f32(0.5F)), near, far);
}

/// `k << 23`, for the `k` that puts `x / 2^k` between sqrt(1/2) and sqrt(2).
Value *nearestExponent(ScalarBuilder &b, Value *x) {
  constexpr auto kLowest = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  return b.CreateAnd(b.CreateSub(b.bitsOf(x), b.getInt32(kLowest)), 0xFF800000);
}

Value *withoutExponent(ScalarBuilder &b, Value *x, Value *exponent) {
  return b.floatOf(b.CreateSub(b.bitsOf(x), exponent));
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

Value *emitRsqrt(ScalarBuilder &b, Value *x) {
  return b.approximate(Approximation::Reciprocal, b.CreateUnaryIntrinsic(Intrinsic::sqrt, x));
}

Value *emitExp(ScalarBuilder &b, Value *x) {
  const auto [power, rest] = exponentialOf(b, x);
  return b.fma(power, rest, power);
}

Value *emitExpm1(ScalarBuilder &b, Value *x) {
  Value *slope = polynomial(
      b, x, {1, 0.5000003F, 0.16666655F, 0.04166167F, 0.008333902F, 0.0014098439F, 0.00019897713F});
  Value *near = b.CreateFMul(slope, x);
  const auto [power, rest] = exponentialOf(b, x);
  Value *far = b.fma(power, rest, b.CreateFSub(power, b.f32(1)));
  return b.CreateSelect(b.CreateFCmpOLT(b.abs(x), b.f32(0.7F)), near, far);
}

Value *emitLog(ScalarBuilder &b, Value *x) {
  return logarithm(b, x, kNaturalSlope, kLn2, [&](Value *binary) {
    constexpr float kMeanExcess = 3.9e-8F;
    return b.fma(binary, b.f32(kLn2), b.f32(-kMeanExcess));
  });
}

Value *emitLog2(ScalarBuilder &b, Value *x) {
  return logarithm(b, x, kBinarySlope, 1, [&](Value *binary) {
    // A negative result is cut towards 0. This puts back just what makes powers of two exact.
    return b.fma(b.minimum(binary, b.f32(0)), b.f32(0x1.81p-24F), binary);
  });
}

Value *emitLog1p(ScalarBuilder &b, Value *x) {
  // The rounded sum gives only the exponent. The fraction is `x / 2^k + (1 / 2^k - 1)`, where the
  // 1 is written as 4 / 4 so that it stays normal for every k.
  Value *sum = b.CreateFAdd(x, b.f32(1)), *exponent = nearestExponent(b, sum);
  Value *constant = b.fma(withoutExponent(b, b.f32(4), exponent), b.f32(0.25F), b.f32(-1));
  Value *fraction = b.CreateFAdd(withoutExponent(b, x, exponent), constant);
  Value *whole = b.CreateFMul(b.CreateSIToFP(exponent, b.getFloatTy()), b.f32(kLn2 * 0x1p-23F));
  Value *result = b.fma(polynomial(b, fraction, kNaturalSlope), fraction, whole);
  // The hardware's logarithm is too coarse here, but it knows the infinities and the NaNs.
  Value *edge = b.approximate(Approximation::Log2, sum);
  Value *isFinite = b.CreateFCmpOLT(b.abs(edge), b.f32(INFINITY));
  return b.CreateSelect(isFinite, b.CreateCopySign(result, x), edge);
}

Value *emitTanh(ScalarBuilder &b, Value *x) {
  Value *slope = polynomial(b, b.CreateFMul(x, x),
                            {1, -0.33332947F, 0.13320729F, -0.052672014F, 0.016437892F});
  Value *near = b.CreateFMul(slope, x);
  // 1 - 2 / (e^2x + 1), which loses too much below a half.
  Value *magnitude = b.abs(x);
  Value *power = b.approximate(Approximation::Exp2, b.CreateFMul(magnitude, b.f32(2 * kLog2e)));
  Value *inverse = b.approximate(Approximation::Reciprocal, b.CreateFAdd(power, b.f32(1)));
  Value *far = b.CreateCopySign(b.fma(inverse, b.f32(-2), b.f32(1)), x);
  return b.CreateSelect(b.CreateFCmpOLT(magnitude, b.f32(0.55F)), near, far);
}

Value *emitSigmoid(ScalarBuilder &b, Value *x) {
  // 1 / (1 + s) as 1 - s / (1 + s), which scales the reciprocal's error by s.
  Value *small = expOfNegative(b, b.CreateFNeg(b.abs(x)));
  Value *inverse = b.approximate(Approximation::Reciprocal, b.CreateFAdd(small, b.f32(1)));
  Value *ofMagnitude = b.fma(b.CreateFNeg(small), inverse, b.f32(1));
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
  Value *far = b.CreateFSub(b.f32(1), b.approximate(Approximation::Exp2, log2OfErfc));
  return b.CreateCopySign(b.CreateSelect(b.CreateFCmpOLT(magnitude, b.f32(1)), near, far), x);
}

Value *emitSin(ScalarBuilder &b, Value *x) {
  Value *ofMagnitude = b.bitsOf(turnedSine(b, b.abs(x), 0));
  return b.floatOf(b.CreateXor(ofMagnitude, b.CreateAnd(b.bitsOf(x), 0x80000000)));
}

Value *emitCos(ScalarBuilder &b, Value *x) { return turnedSine(b, b.abs(x), 1); }

} // namespace kiln::codegen
