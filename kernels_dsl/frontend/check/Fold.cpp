#include "kernels_dsl/frontend/check/Fold.h"

#include "kernels_dsl/frontend/check/Convert.h"
#include "support/Casts.h"

#include <cmath>

namespace kiln::frontend {
namespace {

using ast::Operator;
using llvm::APFloat;
using llvm::APInt;
using support::DType;

bool isTooLarge(const APInt &integer) { return integer.abs().getActiveBits() > kMaxConstantBits; }

APFloat toFloat(const Value &number, const llvm::fltSemantics &semantics) {
  APFloat result(semantics);
  bool inexact = false;
  if (const double *given = number.as<double>()) {
    result = APFloat(*given);
    result.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
  } else {
    result.convertFromAPInt(exactInteger(number), /*IsSigned=*/true, APFloat::rmNearestTiesToEven);
  }
  return result;
}

double toDouble(const Value &number) {
  return toFloat(number, APFloat::IEEEdouble()).convertToDouble();
}

/// Stops as soon as the result is too large.
APInt power(const APInt &base, const APInt &exponent) {
  uint64_t count = exponent.getLimitedValue(kMaxConstantBits + 1);
  if (base.abs().ule(1) && count > 0)
    count = exponent[0] ? 1 : 2;
  APInt result(kIntegerWidth, 1);
  for (; count > 0 && !isTooLarge(result); --count)
    result *= base;
  return result;
}

APInt foldIntegers(Operator op, const APInt &a, const APInt &b) {
  auto quotient = [&] { return llvm::APIntOps::RoundingSDiv(a, b, APInt::Rounding::DOWN); };
  switch (op) {
  case Operator::BitOr:
    return a | b;
  case Operator::BitXor:
    return a ^ b;
  case Operator::BitAnd:
    return a & b;
  case Operator::ShiftLeft:
    return a.shl(b.getLimitedValue(kMaxConstantBits));
  case Operator::ShiftRight:
    return a.ashr(b.getLimitedValue(kMaxConstantBits));
  case Operator::Add:
    return a + b;
  case Operator::Subtract:
    return a - b;
  case Operator::Multiply:
    return a * b;
  case Operator::FloorDivide:
    return quotient();
  case Operator::Modulo:
    return a - quotient() * b;
  case Operator::Power:
    return power(a, b);
  default:
    llvm_unreachable("not an operator of integers");
  }
}

double floorModulo(double a, double b) {
  double rest = std::fmod(a, b);
  if (rest == 0)
    return std::copysign(0.0, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

double floorQuotient(double a, double b) {
  double rest = std::fmod(a, b);
  double quotient = std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return quotient == 0 ? std::copysign(0.0, a / b) : quotient;
}

double foldFloats(Operator op, double a, double b) {
  switch (op) {
  case Operator::Add:
    return a + b;
  case Operator::Subtract:
    return a - b;
  case Operator::Multiply:
    return a * b;
  case Operator::Divide:
    return a / b;
  case Operator::FloorDivide:
    return floorQuotient(a, b);
  case Operator::Modulo:
    return floorModulo(a, b);
  case Operator::Power:
    return std::pow(a, b);
  default:
    llvm_unreachable("not an operator of floats");
  }
}

/// Divides before rounding to f64, which matters for integers past 2^53.
double divideIntegers(const Value &lhs, const Value &rhs) {
  APFloat quotient = toFloat(lhs, APFloat::IEEEquad()) / toFloat(rhs, APFloat::IEEEquad());
  return APFloat(APFloat::IEEEdouble(), support::castFloat(quotient, DType::F64)).convertToDouble();
}

llvm::Expected<Value> checked(Context &context, APInt integer, llvm::StringRef whole) {
  if (isTooLarge(integer))
    return context.error(whole, Diag::ConstantTooLarge, {excerpt(whole), kMaxConstantBits});
  return integer;
}

} // namespace

APInt exactInteger(const Value &number) {
  const bool *truth = number.as<bool>();
  return truth ? APInt(kIntegerWidth, *truth) : *number.as<APInt>();
}

llvm::Expected<Value> foldUnary(Context &context, Operator op, const Operand &operand,
                                llvm::StringRef place) {
  if (const double *number = operand.value.as<double>()) {
    if (op == Operator::Invert)
      return wrongKind(context, operand, "an integer");
    return op == Operator::Negate ? -*number : *number;
  }
  // Python's `~True` is -2, but a constant mask should turn as a run-time one does.
  if (const bool *truth = operand.value.as<bool>(); truth && op == Operator::Invert)
    return !*truth;
  APInt integer = exactInteger(operand.value);
  return checked(context,
                 op == Operator::Negate   ? -integer
                 : op == Operator::Invert ? ~integer
                                          : integer,
                 ast::spanning(place, operand.text));
}

llvm::Expected<Value> foldBinary(Context &context, Operator op, const Operand &lhs,
                                 const Operand &rhs, llvm::StringRef place) {
  bool isShift = ast::familyOf(op) == ast::Family::Shift;
  bool isBitwise = ast::familyOf(op) == ast::Family::Bitwise;
  bool hasFloat = lhs.value.as<double>() || rhs.value.as<double>();
  if (hasFloat && (isShift || isBitwise))
    return wrongKind(context, lhs.value.as<double>() ? lhs : rhs, "an integer");

  double a = toDouble(lhs.value), b = toDouble(rhs.value);
  if (ast::familyOf(op) == ast::Family::Division && b == 0)
    return context.error(place, Diag::ConstantDivisionByZero,
                         {spell(lhs.value), excerpt(rhs.text)});
  if (isShift && b < 0)
    return context.error(rhs.text, Diag::NegativeShift, {spell(rhs.value)});
  if (!hasFloat && op == Operator::Divide)
    return divideIntegers(lhs.value, rhs.value);

  if (hasFloat || (op == Operator::Power && b < 0)) {
    double result = foldFloats(op, a, b);
    if (op == Operator::Power && std::isfinite(a) && std::isfinite(b) && !std::isfinite(result))
      return context.error(place, Diag::UndefinedPower, {spell(lhs.value), spell(rhs.value)});
    return result;
  }
  APInt result = foldIntegers(op, exactInteger(lhs.value), exactInteger(rhs.value));
  if (isBitwise && lhs.value.as<bool>() && rhs.value.as<bool>())
    return result.getBoolValue();
  // A quotient or a remainder is never too large, and only an operator asks for anything else.
  return checked(context, std::move(result), ast::spanning(lhs.text, rhs.text));
}

bool foldComparison(Operator op, const Value &lhs, const Value &rhs) {
  std::partial_ordering order = toDouble(lhs) <=> toDouble(rhs);
  // Rounding keeps the order, but may make two numbers equal. They are then whole.
  if (order == 0 && !(lhs.as<double>() && rhs.as<double>())) {
    auto whole = [](const Value &number) {
      return number.as<double>()
                 ? llvm::APIntOps::RoundDoubleToAPInt(*number.as<double>(), kIntegerWidth)
                 : exactInteger(number);
    };
    APInt difference = whole(lhs) - whole(rhs);
    order = (difference.isNegative() ? -1 : !difference.isZero()) <=> 0;
  }
  switch (op) {
  case Operator::Equal:
    return order == 0;
  case Operator::NotEqual:
    return order != 0;
  case Operator::Less:
    return order < 0;
  case Operator::LessEqual:
    return order <= 0;
  case Operator::Greater:
    return order > 0;
  case Operator::GreaterEqual:
    return order >= 0;
  default:
    llvm_unreachable("not a comparison of numbers");
  }
}

Value foldExtreme(bool isMaximum, const Value &lhs, const Value &rhs) {
  if (!lhs.as<double>() && !rhs.as<double>())
    return foldComparison(Operator::Less, lhs, rhs) == isMaximum ? rhs : lhs;
  APFloat a(toDouble(lhs)), b(toDouble(rhs));
  return (isMaximum ? llvm::maximum(a, b) : llvm::minimum(a, b)).convertToDouble();
}

DType defaultTypeOf(const Value &number) {
  return number.as<bool>() ? DType::Bool : number.as<double>() ? DType::F32 : DType::I64;
}

bool adopts(const Value &number, DType dtype) {
  if (number.as<double>())
    return support::isFloat(dtype);
  if (support::isFloat(dtype))
    return std::abs(toDouble(number)) <=
           APFloat::getLargest(support::semanticsOf(dtype)).convertToDouble();
  APInt integer = exactInteger(number);
  return support::isSigned(dtype) ? integer.isSignedIntN(support::bitWidth(dtype))
                                  : integer.isIntN(support::bitWidth(dtype));
}

APInt castConstant(const Value &number, DType dtype) {
  const double *given = number.as<double>();
  return given ? support::castFloat(APFloat(*given), dtype)
               : support::castInteger(exactInteger(number), dtype);
}

} // namespace kiln::frontend
