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

struct Comparison {
  CmpInst::Predicate ofFloats, ofUnsigned;
};

Comparison formsOf(ir::Predicate predicate) {
  switch (predicate) {
  case ir::Predicate::Eq:
    return {CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ};
  case ir::Predicate::Ne:
    return {CmpInst::FCMP_UNE, CmpInst::ICMP_NE};
  case ir::Predicate::Lt:
    return {CmpInst::FCMP_OLT, CmpInst::ICMP_ULT};
  case ir::Predicate::Le:
    return {CmpInst::FCMP_OLE, CmpInst::ICMP_ULE};
  case ir::Predicate::Gt:
    return {CmpInst::FCMP_OGT, CmpInst::ICMP_UGT};
  case ir::Predicate::Ge:
    return {CmpInst::FCMP_OGE, CmpInst::ICMP_UGE};
  }
  llvm_unreachable("every predicate is handled");
}

} // namespace

Value *emitUnary(ScalarBuilder &b, UnaryKind kind, DType dtype, Value *x) {
  const auto intrinsic = [&](Intrinsic::ID id) { return b.CreateUnaryIntrinsic(id, x); };
  const auto function = [&](Value *(*emit)(ScalarBuilder &, Value *)) {
    return b.routine(ir::stringifyUnaryKind(kind), x->getType(), x,
                     [&](Value *argument) { return emit(b, argument); });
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
    return b.CreateUnaryIntrinsic(Intrinsic::trunc, emitNudge(b, x));
  case UnaryKind::Sqrt:
    return intrinsic(Intrinsic::sqrt);
  case UnaryKind::Rsqrt:
    return emitRsqrt(b, x);
  case UnaryKind::Exp:
    return function(emitExp);
  case UnaryKind::Expm1:
    return function(emitExpm1);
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
  case UnaryKind::Exp2:
  case UnaryKind::ApproxExp2:
    return b.approximate(Approximation::Exp2, x);
  case UnaryKind::ApproxLog2:
    return b.approximate(Approximation::Log2, x);
  case UnaryKind::ApproxTanh:
    return b.approximate(Approximation::Tanh, x);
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
  case BinaryKind::ApproxDiv:
    return b.flushingProduct(x, b.approximate(Approximation::Reciprocal, y));
  }
  llvm_unreachable("every kind is handled");
}

Value *emitCompare(ScalarBuilder &b, ir::Predicate predicate, DType dtype, Value *x, Value *y) {
  const auto [ofFloats, ofUnsigned] = formsOf(predicate);
  if (support::isFloat(dtype))
    return b.CreateFCmp(ofFloats, x, y);
  return b.CreateICmp(
      support::isSigned(dtype) ? ICmpInst::getSignedPredicate(ofUnsigned) : ofUnsigned, x, y);
}

Value *emitPairCompare(ScalarBuilder &b, ir::Predicate predicate, DType half, Value *x, Value *y) {
  return b.comparePairs(formsOf(predicate).ofFloats, half, x, y);
}

Value *emitNudge(ScalarBuilder &b, Value *x) {
  const double almostHalf =
      x->getType()->isFloatTy() ? std::nextafter(0.5F, 0.0F) : std::nextafter(0.5, 0.0);
  return b.CreateFAdd(x, b.CreateCopySign(ConstantFP::get(x->getType(), almostHalf), x));
}

} // namespace kiln::codegen
