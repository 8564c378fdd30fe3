#include "runtime/launch/Scalar.h"

#include "runtime/interface/Failure.h"
#include "runtime/launch/Call.h"
#include "support/Casts.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cfloat>
#include <charconv>
#include <cmath>

namespace kiln::runtime {
namespace {

using llvm::APFloat;
using support::DType;

std::optional<uint64_t> floatBits(const kiln_argument &number, DType dtype) {
  const bool isReal = number.kind == KILN_ARGUMENT_REAL;
  // The common case, short of the subnormals that the caller's thread may be flushing to zero.
  if (double size = std::abs(number.value.real);
      isReal && dtype == DType::F32 && size >= FLT_MIN && size <= FLT_MAX)
    return std::bit_cast<uint32_t>(static_cast<float>(number.value.real));

  const llvm::fltSemantics &semantics = support::semanticsOf(dtype);
  APFloat value = isReal ? APFloat(number.value.real) : APFloat(semantics);
  if (value.isInfinity() && !APFloat::semanticsHasInf(semantics))
    return std::nullopt;
  bool inexact = false;
  APFloat::opStatus status =
      isReal ? value.convert(semantics, APFloat::rmNearestTiesToEven, &inexact)
             : value.convertFromAPInt(llvm::APInt(64, number.value.unsigned_integer),
                                      number.kind == KILN_ARGUMENT_INTEGER,
                                      APFloat::rmNearestTiesToEven);
  if ((status & APFloat::opOverflow) != 0)
    return std::nullopt;
  return value.bitcastToAPInt().getZExtValue();
}

std::optional<uint64_t> integerBits(const kiln_argument &number, DType dtype) {
  const unsigned width = support::bitWidth(dtype);
  const uint64_t bits = number.value.unsigned_integer;
  bool fits = number.kind == KILN_ARGUMENT_INTEGER && number.value.integer < 0
                  ? support::isSigned(dtype) && llvm::isIntN(width, number.value.integer)
                  : llvm::isUIntN(support::isSigned(dtype) ? width - 1 : width, bits);
  return fits ? std::optional(bits & llvm::maxUIntN(width)) : std::nullopt;
}

} // namespace

llvm::Expected<uint64_t> toScalar(const kiln_argument &number, DType dtype, llvm::StringRef name) {
  auto fail = [&](const char *why) {
    return refuse("argument '" + name + "' is " + describe(number) + ", which " + why +
                  support::nameOf(dtype));
  };
  if (number.kind == KILN_ARGUMENT_BOOL) {
    if (dtype != DType::Bool)
      return fail("is not of type ");
    return static_cast<uint64_t>(number.value.integer != 0);
  }
  if (number.kind == KILN_ARGUMENT_REAL && !support::isFloat(dtype))
    return fail("is a float, but its type is ");
  if (auto bits = support::isFloat(dtype) ? floatBits(number, dtype) : integerBits(number, dtype))
    return *bits;
  return fail("does not fit ");
}

llvm::Expected<support::Constant> toConstant(const kiln_argument &number, llvm::StringRef name) {
  if (number.kind == KILN_ARGUMENT_BOOL)
    return support::Constant(number.value.integer != 0);
  if (number.kind == KILN_ARGUMENT_REAL)
    return support::Constant(number.value.real);
  llvm::Expected<uint64_t> bits = toScalar(number, DType::I64, name);
  if (!bits)
    return bits.takeError();
  return support::Constant(static_cast<int64_t>(*bits));
}

kiln_argument toArgument(const support::Constant &constant) {
  if (const bool *truth = std::get_if<bool>(&constant))
    return {nullptr, KILN_ARGUMENT_BOOL, {.integer = *truth}};
  if (const double *real = std::get_if<double>(&constant))
    return {nullptr, KILN_ARGUMENT_REAL, {.real = *real}};
  return {nullptr, KILN_ARGUMENT_INTEGER, {.integer = std::get<int64_t>(constant)}};
}

std::string formatConstant(const support::Constant &constant) {
  if (const bool *truth = std::get_if<bool>(&constant))
    return *truth ? "True" : "False";
  if (const int64_t *integer = std::get_if<int64_t>(&constant))
    return std::to_string(*integer);
  std::array<char, 32> digits{};
  std::string text(digits.data(),
                   std::to_chars(digits.begin(), digits.end(), std::get<double>(constant)).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

} // namespace kiln::runtime
