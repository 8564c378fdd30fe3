// An `f32` quotient or root is either exact in `f64`, or further than 2^-51 of itself from any
// point at which rounding to `f32` changes. So two steps of Newton's method from a seed of 20 bits,
// and one more rounding, give the correctly rounded result.

#include "codegen/nvptx/InDoubles.h"

#include "llvm/IR/IntrinsicsNVPTX.h"

using namespace llvm;

namespace kiln::codegen {
namespace {

Value *number(IRBuilderBase &b, double value) { return ConstantFP::get(b.getDoubleTy(), value); }

/// `total - x * y`, rounded once.
Value *less(IRBuilderBase &b, Value *total, Value *x, Value *y) {
  return b.CreateFMA(b.CreateFNeg(x), y, total);
}

struct Reciprocal {
  Value *seed;    ///< Good to 20 bits.
  Value *refined; ///< To 40.
};

Reciprocal reciprocalOf(IRBuilderBase &b, Value *x) {
  Value *seed = b.CreateIntrinsic(Intrinsic::nvvm_rcp_approx_ftz_d, {x});
  return {seed, b.CreateFMA(seed, less(b, number(b, 1), x, seed), seed)};
}

} // namespace

Value *quotientInDoubles(IRBuilderBase &b, Value *numerator, Value *divisor) {
  numerator = b.CreateFPExt(numerator, b.getDoubleTy());
  divisor = b.CreateFPExt(divisor, b.getDoubleTy());
  const auto [seed, inverse] = reciprocalOf(b, divisor);
  Value *estimate = b.CreateFMul(numerator, inverse);
  Value *quotient = b.CreateFMA(less(b, numerator, estimate, divisor), inverse, estimate);
  // With a zero, an infinity or a NaN, the seed is exact and the steps would spoil it.
  Value *rough = b.CreateFMul(numerator, seed);
  return b.CreateFPTrunc(b.CreateSelect(b.CreateFCmpONE(quotient, number(b, 0)), quotient, rough),
                         b.getFloatTy());
}

Value *rootInDoubles(IRBuilderBase &b, Value *x) {
  x = b.CreateFPExt(x, b.getDoubleTy());
  Value *seed = b.CreateIntrinsic(Intrinsic::nvvm_rsqrt_approx_ftz_d, {x});
  Value *rough = b.CreateFMul(x, seed), *half = b.CreateFMul(seed, number(b, 0.5));
  Value *error = less(b, number(b, 0.5), rough, half);
  Value *estimate = b.CreateFMA(rough, error, rough), *rest = less(b, x, estimate, estimate);
  Value *root = b.CreateFMA(rest, b.CreateFMA(half, error, half), estimate);
  // Zeros and infinity are their own roots, for which the steps give NaN.
  Value *failed = b.CreateFCmpUNO(root, root);
  Value *isOwn = b.CreateAnd(failed, b.CreateFCmpOGE(x, number(b, 0)));
  return b.CreateFPTrunc(b.CreateSelect(isOwn, x, root), b.getFloatTy());
}

Value *wholeQuotientInDoubles(IRBuilderBase &b, Value *dividend, Value *divisor) {
  // A reciprocal that is surely low never gives too much. One round leaves under 2^30 of the
  // quotient, and the next at most 1.
  Value *refined = reciprocalOf(b, b.CreateUIToFP(divisor, b.getDoubleTy())).refined;
  Value *inverse = b.CreateFMul(refined, number(b, 1 - 0x1p-36));
  Value *quotient = b.getInt64(0), *rest = dividend;
  for (unsigned round = 0; round < 2; ++round) {
    Value *product = b.CreateFMul(b.CreateUIToFP(rest, b.getDoubleTy()), inverse);
    Value *part = b.CreateFPToUI(product, b.getInt64Ty());
    quotient = b.CreateAdd(part, quotient);
    rest = b.CreateSub(rest, b.CreateMul(part, divisor));
  }
  return b.CreateAdd(quotient, b.CreateZExt(b.CreateICmpUGE(rest, divisor), b.getInt64Ty()));
}

} // namespace kiln::codegen
