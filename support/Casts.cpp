#include "support/Casts.h"

#include "llvm/ADT/APSInt.h"

namespace kiln::support {
namespace {

using llvm::APFloat;

constexpr llvm::RoundingMode kNearest = llvm::RoundingMode::NearestTiesToEven;

bool saturates(DType dtype) { return bitWidth(dtype) <= 8; }

} // namespace

const llvm::fltSemantics &semanticsOf(DType dtype) {
  switch (dtype) {
  case DType::F16:
    return APFloat::IEEEhalf();
  case DType::BF16:
    return APFloat::BFloat();
  case DType::F32:
    return APFloat::IEEEsingle();
  case DType::F8E4M3:
    return APFloat::Float8E4M3FN();
  case DType::F8E5M2:
    return APFloat::Float8E5M2();
  case DType::F4E2M1:
    return APFloat::Float4E2M1FN();
  default:
    return APFloat::IEEEdouble();
  }
}

llvm::APInt castInteger(const llvm::APInt &integer, DType to) {
  if (to == DType::Bool)
    return {1, !integer.isZero()};
  if (isInteger(to))
    return integer.sextOrTrunc(bitWidth(to));
  // An integer that f64 must round is far past where a saturating type ends.
  APFloat number(semanticsOf(saturates(to) ? DType::F64 : to));
  number.convertFromAPInt(integer, /*IsSigned=*/true, kNearest);
  return castFloat(number, to);
}

llvm::APInt castFloat(APFloat number, DType to) {
  bool inexact = false;
  if (to == DType::Bool)
    return {1, !number.isZero()};
  if (isInteger(to)) {
    // Out of range, this saturates; and it gives 0 for NaN.
    llvm::APSInt integer(bitWidth(to), isUnsigned(to));
    number.convertToInteger(integer, llvm::RoundingMode::TowardZero, &inexact);
    return integer;
  }

  const llvm::fltSemantics &semantics = semanticsOf(to);
  if (number.isNaN())
    return (to == DType::F4E2M1 ? APFloat::getLargest(semantics) : APFloat::getQNaN(semantics))
        .bitcastToAPInt();
  if (saturates(to)) {
    APFloat limit = APFloat::getLargest(semantics, number.isNegative());
    if (std::abs(number.convertToDouble()) > std::abs(limit.convertToDouble()))
      return limit.bitcastToAPInt();
  }
  number.convert(semantics, kNearest, &inexact);
  return number.bitcastToAPInt();
}

} // namespace kiln::support
