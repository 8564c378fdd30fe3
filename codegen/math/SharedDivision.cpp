#include "codegen/math/SharedDivision.h"

#include "dialect/Ops.h"

#include <cmath>

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Nothing underflows in a division whose operands are 0 or within these magnitudes.
constexpr float kSmall = ir::DivideAllOp::kTiny, kLarge = 1 / kSmall;

Value *areNoneTiny(ScalarBuilder &b, ArrayRef<Value *> values) {
  // The key drops the sign, and puts 0 last.
  const auto keyOf = [&](Value *x) {
    return b.CreateSub(b.CreateShl(b.bitsOf(x), 1), b.getInt32(1));
  };
  Value *lowest = keyOf(values[0]);
  for (Value *value : values.drop_front())
    lowest = b.CreateBinaryIntrinsic(Intrinsic::umin, lowest, keyOf(value));
  return b.CreateICmpUGE(lowest, keyOf(b.f32(kSmall)));
}

/// Whether `divideAll` may take its short way, judged after the fact.
Value *isSafelyInRange(ScalarBuilder &b, Value *noneTiny, Value *divisor,
                       ArrayRef<Value *> quotients) {
  Value *isSafe = b.CreateAnd(noneTiny, b.CreateFCmpOGE(divisor, b.f32(kSmall)));
  isSafe = b.CreateAnd(isSafe, b.CreateFCmpOLE(divisor, b.f32(kLarge)));
  // An overflow leaves its quotient infinite or NaN, and so this sum, which takes two at a time.
  Value *sum = quotients.back();
  for (size_t i = 0; i + 1 < quotients.size(); i += 2)
    sum = b.fma(quotients[i], quotients[i + 1], sum);
  return b.CreateAnd(isSafe, b.CreateFCmpOLT(b.abs(sum), b.f32(INFINITY)));
}

Values divideAll(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor, Value *noneTiny) {
  // From a correctly rounded reciprocal, one correction gives the correctly rounded quotient
  // (Markstein). The signs are arranged so that -0 over a positive divisor stays -0.
  Value *inverse = b.reciprocal(divisor);
  Values quotients;
  for (Value *numerator : numerators) {
    Value *estimate = b.CreateFMul(numerator, inverse);
    Value *excess = b.fma(estimate, divisor, b.CreateFNeg(numerator));
    quotients.push_back(b.fma(b.CreateFNeg(excess), inverse, estimate));
  }
  return b.ifElse(
      isSafelyInRange(b, noneTiny, divisor, quotients), [&] { return quotients; },
      [&] {
        Values exact;
        for (Value *numerator : numerators)
          exact.push_back(b.CreateFDiv(numerator, divisor));
        return exact;
      });
}

} // namespace

Values emitSharedDivision(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor,
                          Value *noneTiny) {
  Values operands(numerators);
  operands.append({divisor, noneTiny ? noneTiny : areNoneTiny(b, numerators)});
  return b.branching("divide_" + Twine(numerators.size()), operands, numerators.size(),
                     [&](ArrayRef<Value *> all) {
                       return divideAll(b, all.drop_back(2), all[numerators.size()], all.back());
                     });
}

} // namespace kiln::codegen
