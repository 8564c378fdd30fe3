#include "codegen/math/Arithmetic.h"

#include "codegen/math/Functions.h"
#include "dialect/Types.h"

#include <cmath>

using namespace llvm;
using kiln::ir::BinaryKind;
using kiln::ir::UnaryKind;
using kiln::support::DType;

namespace kiln::codegen {
namespace {

using Approximation = ScalarBuilder::Approximation;

Value *roundAway(ScalarBuilder &b, Value *x) {
  // With the float just below a half, the sum reaches the next integer only from a tie or above.
  const double almostHalf =
      x->getType()->isFloatTy() ? std::nextafter(0.5F, 0.0F) : std::nextafter(0.5, 0.0);
  Value *nudge = b.CreateCopySign(ConstantFP::get(x->getType(), almostHalf), x);
  return b.CreateUnaryIntrinsic(Intrinsic::trunc, b.CreateFAdd(x, nudge));
}

Value *absOfInteger(ScalarBuilder &b, Value *x) {
  return b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse());
}

/// `x // y` for `y` other than 0. It divides magnitudes, which cannot trap.
Value *floorDivideByNonzero(ScalarBuilder &b, Value *x, Value *y, bool isSigned) {
  if (!isSigned)
    return b.CreateUDiv(x, y);
  // A negative quotient is the complement of `(|x| - 1) // |y|`.
  const unsigned signBit = x->getType()->getIntegerBitWidth() - 1;
  if (auto *constant = dyn_cast<ConstantInt>(y); constant && !constant->isNegative()) {
    if (constant->getValue().isPowerOf2())
      return b.CreateAShr(x, constant->getValue().logBase2());
    Value *sign = b.CreateAShr(x, signBit);
    return b.CreateXor(b.CreateUDiv(b.CreateXor(x, sign), y), sign);
  }
  Value *signsDiffer = b.CreateIsNeg(b.CreateXor(x, y));
  Value *sign = b.CreateSExt(b.CreateAnd(signsDiffer, b.CreateIsNotNull(x)), x->getType());
  Value *dividend = b.CreateAdd(absOfInteger(b, x), sign);
  return b.CreateXor(b.CreateUDiv(dividend, absOfInteger(b, y)), sign);
}

Value *divideIntegers(ScalarBuilder &b, BinaryKind kind, Value *x, Value *y, bool isSigned) {
  Value *isZero = b.CreateIsNull(y);
  Value *divisor = b.CreateSelect(isZero, ConstantInt::get(y->getType(), 1), y);
  Value *quotient = floorDivideByNonzero(b, x, divisor, isSigned);
  if (kind == BinaryKind::Mod)
    return b.CreateSub(x, b.CreateMul(quotient, divisor));
  return b.CreateSelect(isZero, Constant::getNullValue(x->getType()), quotient);
}

Value *shift(ScalarBuilder &b, Instruction::BinaryOps opcode, Value *x, Value *count) {
  const unsigned width = x->getType()->getIntegerBitWidth();
  Value *most = ConstantInt::get(x->getType(), width - 1);
  Value *fits = b.CreateICmpULE(count, most);
  if (fits == b.getTrue())
    return b.CreateBinOp(opcode, x, count);
  if (opcode == Instruction::AShr)
    return b.CreateAShr(x, b.CreateSelect(fits, count, most));
  // LLVM 22 makes the select below into one PTX shift, which reads only 32 bits of the count.
  if (width == 64) {
    Value *first = b.CreateBinOp(opcode, x, b.CreateSelect(fits, count, most));
    return b.CreateBinOp(opcode, first, b.CreateZExt(b.CreateNot(fits), x->getType()));
  }
  return b.CreateSelect(fits, b.CreateBinOp(opcode, x, count),
                        Constant::getNullValue(x->getType()));
}

Value *multiplyHigh(ScalarBuilder &b, Value *x, Value *y, bool isSigned) {
  const unsigned width = x->getType()->getIntegerBitWidth();
  Type *wide = b.getIntNTy(2 * width);
  Value *wideX = b.CreateIntCast(x, wide, isSigned);
  Value *product = b.CreateMul(wideX, b.CreateIntCast(y, wide, isSigned));
  return b.CreateTrunc(b.CreateLShr(product, width), x->getType());
}

/// Nothing underflows in a division whose operands are 0 or within these magnitudes.
constexpr float kSmall = 0x1p-60F, kLarge = 0x1p60F;

/// Whether `divideAll` may take its short way, judged after the fact.
Value *isSafelyInRange(ScalarBuilder &b, Value *noneIsSmall, Value *divisor,
                       ArrayRef<Value *> quotients) {
  Value *isSafe = b.CreateAnd(noneIsSmall, b.CreateFCmpOGE(divisor, b.f32(kSmall)));
  isSafe = b.CreateAnd(isSafe, b.CreateFCmpOLE(divisor, b.f32(kLarge)));
  // An overflow leaves its quotient infinite or NaN, and so this sum, which takes two at a time.
  Value *sum = quotients.back();
  for (size_t i = 0; i + 1 < quotients.size(); i += 2)
    sum = b.fma(quotients[i], quotients[i + 1], sum);
  return b.CreateAnd(isSafe, b.CreateFCmpOLT(b.abs(sum), b.f32(INFINITY)));
}

Values divideAll(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor,
                 Value *noneIsSmall) {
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
      isSafelyInRange(b, noneIsSmall, divisor, quotients), [&] { return quotients; },
      [&] {
        Values exact;
        for (Value *numerator : numerators)
          exact.push_back(b.CreateFDiv(numerator, divisor));
        return exact;
      });
}

} // namespace

Value *emitUnary(ScalarBuilder &b, UnaryKind kind, DType dtype, Value *x) {
  const auto intrinsic = [&](Intrinsic::ID id) { return b.CreateUnaryIntrinsic(id, x); };
  const auto function = [&](Value *(*emit)(ScalarBuilder &, Value *)) {
    return b.routine(ir::stringifyUnaryKind(kind), x->getType(), x,
                     [&](Value *argument) { return emit(b, argument); });
  };
  const auto approximate = [&](Approximation approximation, UnaryKind exact) {
    Value *result = b.approximate(approximation, x);
    return result ? result : emitUnary(b, exact, dtype, x);
  };
  switch (kind) {
  case UnaryKind::Neg:
    return support::isFloat(dtype) ? b.CreateFNeg(x) : b.CreateNeg(x);
  case UnaryKind::Abs:
    if (support::isFloat(dtype))
      return b.abs(x);
    return support::isSigned(dtype) ? absOfInteger(b, x) : x;
  case UnaryKind::Not:
    return b.CreateNot(x);
  case UnaryKind::Popcount:
    return intrinsic(Intrinsic::ctpop);
  case UnaryKind::Clz:
    return b.CreateBinaryIntrinsic(Intrinsic::ctlz, x, b.getFalse());
  case UnaryKind::Floor:
    return intrinsic(Intrinsic::floor);
  case UnaryKind::Ceil:
    return intrinsic(Intrinsic::ceil);
  case UnaryKind::Trunc:
    return intrinsic(Intrinsic::trunc);
  case UnaryKind::RoundEven:
    return intrinsic(Intrinsic::rint);
  case UnaryKind::RoundAway:
    return roundAway(b, x);
  case UnaryKind::Sqrt:
    return intrinsic(Intrinsic::sqrt);
  case UnaryKind::Rsqrt:
    return b.CreateFDiv(b.f32(1), intrinsic(Intrinsic::sqrt));
  case UnaryKind::Exp:
    return function(emitExp);
  case UnaryKind::Exp2:
    return function(emitExp2);
  case UnaryKind::Log:
    return function(emitLog);
  case UnaryKind::Log2:
    return function(emitLog2);
  case UnaryKind::Log1p:
    return function(emitLog1p);
  case UnaryKind::Tanh:
    return function(emitTanh);
  case UnaryKind::Sigmoid:
    return function(emitSigmoid);
  case UnaryKind::Erf:
    return function(emitErf);
  case UnaryKind::Sin:
    return function(emitSin);
  case UnaryKind::Cos:
    return function(emitCos);
  case UnaryKind::ApproxExp2:
    return approximate(Approximation::Exp2, UnaryKind::Exp2);
  case UnaryKind::ApproxLog2:
    return approximate(Approximation::Log2, UnaryKind::Log2);
  case UnaryKind::ApproxTanh:
    return approximate(Approximation::Tanh, UnaryKind::Tanh);
  }
  llvm_unreachable("every kind is handled");
}

Value *emitBinary(ScalarBuilder &b, BinaryKind kind, DType dtype, Value *x, Value *y) {
  const bool isFloat = support::isFloat(dtype), isSigned = support::isSigned(dtype);
  switch (kind) {
  case BinaryKind::Add:
    return isFloat ? b.CreateFAdd(x, y) : b.CreateAdd(x, y);
  case BinaryKind::Sub:
    return isFloat ? b.CreateFSub(x, y) : b.CreateSub(x, y);
  case BinaryKind::Mul:
    return isFloat ? b.CreateFMul(x, y) : b.CreateMul(x, y);
  case BinaryKind::Min:
    return isFloat ? b.minimum(x, y)
                   : b.CreateBinaryIntrinsic(isSigned ? Intrinsic::smin : Intrinsic::umin, x, y);
  case BinaryKind::Max:
    return isFloat ? b.maximum(x, y)
                   : b.CreateBinaryIntrinsic(isSigned ? Intrinsic::smax : Intrinsic::umax, x, y);
  case BinaryKind::And:
    return b.CreateAnd(x, y);
  case BinaryKind::Or:
    return b.CreateOr(x, y);
  case BinaryKind::Xor:
    return b.CreateXor(x, y);
  case BinaryKind::FloorDiv:
  case BinaryKind::Mod:
    return divideIntegers(b, kind, x, y, isSigned);
  case BinaryKind::Shl:
    return shift(b, Instruction::Shl, x, y);
  case BinaryKind::Shr:
    return shift(b, isSigned ? Instruction::AShr : Instruction::LShr, x, y);
  case BinaryKind::MulHi:
    return multiplyHigh(b, x, y, isSigned);
  case BinaryKind::Div:
    return b.CreateFDiv(x, y);
  case BinaryKind::CopySign:
    return b.CreateCopySign(x, b.atMost(y, 1));
  case BinaryKind::ApproxDiv: {
    Value *result = b.approximate(Approximation::Divide, {x, y});
    return result ? result : b.CreateFDiv(x, y);
  }
  }
  llvm_unreachable("every kind is handled");
}

Value *emitCompare(ScalarBuilder &b, ir::Predicate predicate, DType dtype, Value *x, Value *y) {
  struct Forms {
    CmpInst::Predicate ofFloats, ofUnsigned;
  };
  static constexpr std::array<Forms, 6> kForms = {{{CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ},
                                                   {CmpInst::FCMP_UNE, CmpInst::ICMP_NE},
                                                   {CmpInst::FCMP_OLT, CmpInst::ICMP_ULT},
                                                   {CmpInst::FCMP_OLE, CmpInst::ICMP_ULE},
                                                   {CmpInst::FCMP_OGT, CmpInst::ICMP_UGT},
                                                   {CmpInst::FCMP_OGE, CmpInst::ICMP_UGE}}};
  const auto [ofFloats, ofUnsigned] = kForms[static_cast<size_t>(predicate)];
  if (support::isFloat(dtype))
    return b.CreateFCmp(ofFloats, x, y);
  return b.CreateICmp(
      support::isSigned(dtype) ? ICmpInst::getSignedPredicate(ofUnsigned) : ofUnsigned, x, y);
}

Values emitSharedDivision(ScalarBuilder &b, ArrayRef<Value *> numerators, Value *divisor) {
  Values operands(numerators);
  operands.append({divisor, b.areZeroOrAtLeast(numerators, kSmall)});
  return b.branching("divide_" + Twine(numerators.size()), operands, numerators.size(),
                     [&](ArrayRef<Value *> all) {
                       return divideAll(b, all.drop_back(2), all[numerators.size()], all.back());
                     });
}

} // namespace kiln::codegen
