#include "kernels_dsl/frontend/check/FormulaBuilder.h"

#include "support/Casts.h"
#include "support/Limits.h"
#include "support/Try.h"

#include <bit>
#include <limits>

namespace kiln::frontend {
namespace {

using ast::Operator;
using support::DType;
using support::Opcode;
using Result = FormulaBuilder::Result;

constexpr int64_t kMostInteger = std::numeric_limits<int64_t>::max();
/// An `f64` holds every integer up to this.
constexpr int64_t kMostExactReal = int64_t{1} << std::numeric_limits<double>::digits;

constexpr std::pair<Operator, Opcode> kComparisons[] = {
    {Operator::Equal, Opcode::Eq},   {Operator::NotEqual, Opcode::Ne},
    {Operator::Less, Opcode::Lt},    {Operator::LessEqual, Opcode::Le},
    {Operator::Greater, Opcode::Gt}, {Operator::GreaterEqual, Opcode::Ge}};

constexpr std::pair<Operator, Opcode> kArithmetic[] = {
    {Operator::BitOr, Opcode::Or},       {Operator::BitXor, Opcode::Xor},
    {Operator::BitAnd, Opcode::And},     {Operator::ShiftLeft, Opcode::Shl},
    {Operator::ShiftRight, Opcode::Shr}, {Operator::Add, Opcode::Add},
    {Operator::Subtract, Opcode::Sub},   {Operator::Multiply, Opcode::Mul},
    {Operator::Divide, Opcode::Div},     {Operator::FloorDivide, Opcode::FloorDiv},
    {Operator::Modulo, Opcode::Mod},     {Operator::Power, Opcode::Pow}};

bool isReal(Register value) { return value.dtype == DType::F64; }
bool isInteger(Register value) { return value.dtype == DType::I64; }
bool isTruth(Register value) { return value.dtype == DType::Bool; }

} // namespace

llvm::Error beyondSteps() { return llvm::createStringError("the formula is beyond steps"); }

Register FormulaBuilder::emit(Opcode opcode, Register a, Register b) {
  support::Step step{opcode, a.dtype, {a.step, b.step, 0}};
  if (step.mayOverflow())
    step.operands[2] = path.step;
  steps.push_back(step);
  return {static_cast<uint16_t>(steps.size() - 1), step.resultType()};
}

Register FormulaBuilder::argument(unsigned index, DType dtype) {
  const Register result = emit(Opcode::Argument, {0, dtype});
  steps.back().immediate = index;
  return result;
}

Register FormulaBuilder::constant(DType dtype, const llvm::APInt &bits) {
  const Register result = emit(Opcode::Constant, {0, dtype});
  steps.back().immediate = support::isSigned(dtype) ? bits.getSExtValue() : bits.getZExtValue();
  return result;
}

Register FormulaBuilder::integer(int64_t value) {
  return constant(DType::I64, llvm::APInt(64, value, /*isSigned=*/true));
}

Register FormulaBuilder::real(double value) {
  return constant(DType::F64, llvm::APInt::doubleToBits(value));
}

Register FormulaBuilder::cast(Register value, DType dtype) {
  if (value.dtype == dtype)
    return value;
  const Register result = emit(Opcode::Cast, value);
  steps.back().immediate = static_cast<uint64_t>(dtype);
  return {result.step, dtype};
}

std::optional<int64_t> FormulaBuilder::knownInteger(Register value) const {
  const support::Step &step = steps[value.step];
  if (step.opcode != Opcode::Constant || !isInteger(value))
    return std::nullopt;
  return static_cast<int64_t>(step.immediate);
}

Register FormulaBuilder::both(Register a, Register b) {
  return a == Register{} ? b : emit(Opcode::And, a, b);
}

Register FormulaBuilder::either(Register a, Register b) { return emit(Opcode::Or, a, b); }

Register FormulaBuilder::opposite(Register truth) { return emit(Opcode::Not, truth); }

void FormulaBuilder::require(Register condition) {
  emit(Opcode::Require, path == Register{} ? condition : either(opposite(path), condition));
}

void FormulaBuilder::requireWithin(Register value, int64_t least, int64_t most) {
  if (const std::optional<int64_t> known = knownInteger(value); known >= least && known <= most)
    return;
  require(emit(Opcode::Ge, value, integer(least)));
  if (most != kMostInteger)
    require(emit(Opcode::Le, value, integer(most)));
}

void FormulaBuilder::requireNonZero(Register value) {
  if (knownInteger(value).value_or(0) == 0)
    require(emit(Opcode::Ne, value, isReal(value) ? real(0) : integer(0)));
}

Register FormulaBuilder::toInteger(Register value) {
  return isTruth(value) ? cast(value, DType::I64) : value;
}

Register FormulaBuilder::toExactReal(Register value) {
  if (isInteger(value))
    requireWithin(value, -kMostExactReal, kMostExactReal);
  return cast(value, DType::F64);
}

Result FormulaBuilder::unary(Operator op, Register value) {
  if (op == Operator::Plus)
    return toInteger(value);
  if (op == Operator::Negate)
    return emit(Opcode::Neg, toInteger(value));
  if (op == Operator::Not ? !isTruth(value) : isReal(value))
    return beyondSteps();
  return emit(Opcode::Not, value);
}

Result FormulaBuilder::binary(Operator op, Register a, Register b) {
  for (auto [candidate, opcode] : kComparisons)
    if (candidate == op)
      return compare(opcode, toInteger(a), toInteger(b));
  for (auto [candidate, opcode] : kArithmetic) {
    if (candidate != op)
      continue;
    if (isTruth(a) && isTruth(b) &&
        llvm::is_contained({Opcode::And, Opcode::Or, Opcode::Xor}, opcode))
      return emit(opcode, a, b);
    a = toInteger(a);
    b = toInteger(b);
    if (isReal(a) || isReal(b) || (opcode == Opcode::Pow && knownInteger(b).value_or(0) < 0))
      return onReals(opcode, a, b);
    return onIntegers(opcode, a, b);
  }
  return beyondSteps();
}

Register FormulaBuilder::compare(Opcode opcode, Register a, Register b) {
  if (isReal(a) || isReal(b)) {
    a = toExactReal(a);
    b = toExactReal(b);
  }
  return emit(opcode, a, b);
}

Result FormulaBuilder::onIntegers(Opcode opcode, Register a, Register b) {
  if (opcode == Opcode::Div) {
    a = toExactReal(a);
    return onReals(opcode, a, toExactReal(b));
  }
  if (llvm::is_contained({Opcode::FloorDiv, Opcode::CeilDiv, Opcode::Mod}, opcode))
    requireNonZero(b);
  if (llvm::is_contained({Opcode::Shl, Opcode::Shr, Opcode::Pow}, opcode))
    requireWithin(b, 0, kMostInteger);
  return emit(opcode, a, b);
}

Result FormulaBuilder::onReals(Opcode opcode, Register a, Register b) {
  if (!llvm::is_contained({Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Div, Opcode::Pow},
                          opcode))
    return beyondSteps();
  a = cast(a, DType::F64);
  b = cast(b, DType::F64);
  if (opcode == Opcode::Div)
    requireNonZero(b);
  const Register result = emit(opcode, a, b);
  if (opcode == Opcode::Pow) {
    const Register size = emit(Opcode::Abs, result);
    require(emit(Opcode::Lt, size, real(std::numeric_limits<double>::infinity())));
  }
  return result;
}

Result FormulaBuilder::select(Register condition, Register ifTrue, Register ifFalse) {
  if (!isTruth(condition) || ifTrue.dtype != ifFalse.dtype)
    return beyondSteps();
  steps.push_back({Opcode::Select, ifTrue.dtype, {condition.step, ifTrue.step, ifFalse.step}});
  return Register{static_cast<uint16_t>(steps.size() - 1), ifTrue.dtype};
}

Result FormulaBuilder::extreme(Opcode opcode, Register a, Register b) {
  if (isReal(a) || isReal(b)) {
    a = cast(a, DType::F64);
    b = cast(b, DType::F64);
  }
  // Of a `bool` and an integer, the result has the type of whichever wins.
  if (a.dtype != b.dtype)
    return beyondSteps();
  return emit(opcode, a, b);
}

Register FormulaBuilder::nextPowerOfTwo(Register value) {
  const Register one = integer(1);
  const Register zeros = emit(Opcode::Clz, emit(Opcode::Sub, emit(Opcode::Max, value, one), one));
  return emit(Opcode::Shl, one, emit(Opcode::Sub, integer(64), zeros));
}

Result FormulaBuilder::call(llvm::StringRef builtin, llvm::ArrayRef<Register> arguments) {
  auto is = [&](llvm::StringRef name, size_t count) {
    return builtin == name && arguments.size() == count;
  };
  const bool areIntegers = llvm::all_of(arguments, isInteger);
  if (is("abs", 1))
    return emit(Opcode::Abs, toInteger(arguments[0]));
  if (is("minimum", 2))
    return extreme(Opcode::Min, arguments[0], arguments[1]);
  if (is("maximum", 2))
    return extreme(Opcode::Max, arguments[0], arguments[1]);
  if (is("clamp", 3))
    return extreme(Opcode::Min, KILN_TRY(extreme(Opcode::Max, arguments[0], arguments[1])),
                   arguments[2]);
  if (is("where", 3))
    return select(arguments[0], arguments[1], arguments[2]);
  if (is("cdiv", 2) && areIntegers)
    return onIntegers(Opcode::CeilDiv, arguments[0], arguments[1]);
  if (is("next_pow2", 1) && areIntegers)
    return nextPowerOfTwo(arguments[0]);
  return beyondSteps();
}

Result FormulaBuilder::adopt(Register value, DType dtype) {
  if (isReal(value) && !support::isFloat(dtype))
    return beyondSteps();
  value = toInteger(value);
  if (isInteger(value) && support::isFloat(dtype)) {
    const double largest = llvm::APFloat::getLargest(support::semanticsOf(dtype)).convertToDouble();
    if (largest < static_cast<double>(kMostExactReal))
      requireWithin(value, -static_cast<int64_t>(largest), static_cast<int64_t>(largest));
  } else if (isInteger(value) && support::isSigned(dtype)) {
    requireWithin(value, llvm::minIntN(support::bitWidth(dtype)),
                  llvm::maxIntN(support::bitWidth(dtype)));
  } else if (isInteger(value)) {
    requireWithin(value, 0,
                  static_cast<int64_t>(llvm::maxUIntN(std::min(support::bitWidth(dtype), 63U))));
  }
  return cast(value, dtype);
}

Result FormulaBuilder::toExtent(Register value) {
  if (!isInteger(value))
    return beyondSteps();
  requireWithin(value, 0, support::kExtentLimit - 1);
  return value;
}

} // namespace kiln::frontend
