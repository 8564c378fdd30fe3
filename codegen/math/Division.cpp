#include "codegen/math/Division.h"

#include "dialect/Ops.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Nothing underflows in a division whose operands are 0 or within these magnitudes.
constexpr float kSmall = ir::DivideAllOp::kTiny, kLarge = 1 / kSmall;

/// From a correctly rounded reciprocal, one correction gives the correctly rounded quotient
/// (Markstein). The signs are arranged so that -0 over a positive divisor stays -0.
Value *corrected(ScalarBuilder &b, Value *estimate, Value *numerator, Value *divisor,
                 Value *inverse) {
  Value *excess = b.fma(estimate, divisor, b.CreateFNeg(numerator));
  return b.fma(b.CreateFNeg(excess), inverse, estimate);
}

Values divideAll(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor, Value *noneTiny) {
  Value *magnitude = b.abs(divisor), *inverse = b.reciprocal(magnitude);
  Values quotients = map_to_vector<4>(numerators, [&](Value *numerator) {
    return corrected(b, b.CreateFMul(numerator, inverse), numerator, magnitude, inverse);
  });
  Value *isSafe = b.CreateAnd(noneTiny, b.CreateFCmpOLE(magnitude, b.f32(kLarge)));
  isSafe = b.CreateAnd(isSafe, areFinite(b, quotients));

  const auto negated = [&] {
    return map_to_vector<4>(quotients, [&](Value *quotient) { return b.CreateFNeg(quotient); });
  };
  const auto plain = [&] {
    return map_to_vector<4>(numerators, [&](Value *each) { return b.CreateFDiv(each, divisor); });
  };
  return b.ifElse(
      b.CreateAnd(isSafe, b.CreateFCmpOGE(divisor, b.f32(kSmall))), [&] { return quotients; },
      [&] {
        return b.ifElse(b.CreateAnd(isSafe, b.CreateFCmpOLE(divisor, b.f32(-kSmall))), negated,
                        plain);
      });
}

Values divideEach(ScalarBuilder &b, ArrayRef<Value *> numerators, ArrayRef<Value *> divisors) {
  Values quotients, factors;
  for (auto [numerator, divisor] : zip_equal(numerators, divisors)) {
    Value *inverse = b.reciprocal(divisor), *estimate = b.CreateFMul(numerator, inverse);
    Value *quotient = corrected(b, estimate, numerator, divisor, inverse);
    quotients.push_back(b.CreateCopySign(quotient, estimate));
    // A divisor's square is finite only below 2^64. A subnormal one has spoilt its quotient.
    factors.append({divisor, divisor});
  }
  factors.append(quotients);
  Value *noneTiny = areNoneBelow(b, numerators, kSmall);
  return b.ifElse(
      b.CreateAnd(noneTiny, areFinite(b, factors)), [&] { return quotients; },
      [&] {
        Values plain;
        for (auto [numerator, divisor] : zip_equal(numerators, divisors))
          plain.push_back(b.CreateFDiv(numerator, divisor));
        return plain;
      });
}

} // namespace

Value *areNoneBelow(ScalarBuilder &b, ArrayRef<Value *> values, float least) {
  // The key drops the sign, and puts 0 last.
  const auto keyOf = [&](Value *x) {
    return b.CreateSub(b.CreateShl(b.bitsOf(x), 1), b.getInt32(1));
  };
  Value *lowest = keyOf(values[0]);
  for (Value *value : values.drop_front())
    lowest = b.CreateBinaryIntrinsic(Intrinsic::umin, lowest, keyOf(value));
  return b.CreateICmpUGE(lowest, keyOf(b.f32(least)));
}

Value *areFinite(ScalarBuilder &b, ArrayRef<Value *> values) {
  // A sum of products takes two at a time, and keeps an infinity or a NaN.
  Value *sum = values.back();
  for (size_t i = 0; i + 1 < values.size(); i += 2)
    sum = b.fma(values[i], values[i + 1], sum);
  return b.CreateFCmpOLT(b.abs(sum), b.f32(INFINITY));
}

Values emitSharedDivision(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor,
                          Value *noneTiny) {
  Values operands(numerators);
  operands.append({divisor, noneTiny ? noneTiny : areNoneBelow(b, numerators, kSmall)});
  return b.branching("divide_" + Twine(numerators.size()), operands, numerators.size(),
                     [&](ArrayRef<Value *> all) {
                       return divideAll(b, all.drop_back(2), all[numerators.size()], all.back());
                     });
}

Values emitDivisions(ScalarBuilder &b, ArrayRef<Value *> numerators, ArrayRef<Value *> divisors) {
  const size_t count = numerators.size();
  Values operands(numerators);
  operands.append(divisors.begin(), divisors.end());
  return b.branching("divide_each_" + Twine(count), operands, count, [&](ArrayRef<Value *> all) {
    return divideEach(b, all.take_front(count), all.take_back(count));
  });
}

} // namespace kiln::codegen
