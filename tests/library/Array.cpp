#include "tests/library/Array.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

namespace kiln::test {
namespace {

struct FloatFormat {
  int exponentBits;
  int fractionBits;
  double largest;
  bool saturates;

  int leastExponent() const { return 2 - (1 << (exponentBits - 1)); }
  uint64_t signBit() const { return uint64_t{1} << (exponentBits + fractionBits); }
  uint64_t infinity() const { return signBit() - (uint64_t{1} << fractionBits); }
  int exponentOf(double value) const { return std::max(std::ilogb(value), leastExponent()); }
};

std::optional<FloatFormat> formatOf(DType dtype) {
  switch (dtype) {
  case DType::F32:
    return FloatFormat{8, 23, 0x1.fffffep127, false};
  case DType::BF16:
    return FloatFormat{8, 7, 0x1.fep127, false};
  case DType::F16:
    return FloatFormat{5, 10, 65504, false};
  case DType::F8E4M3:
    return FloatFormat{4, 3, 448, true};
  case DType::F4E2M1:
    return FloatFormat{2, 1, 6, true};
  default:
    return std::nullopt;
  }
}

int64_t product(const std::vector<int64_t> &shape, size_t begin, size_t end) {
  return Shape(shape.data() + begin, end - begin).elements();
}

} // namespace

double spacingAt(DType dtype, double value) {
  FloatFormat format = *formatOf(dtype);
  return std::ldexp(1.0, format.exponentOf(value) - format.fractionBits);
}

double roundTo(DType dtype, double value) {
  FloatFormat format = *formatOf(dtype);
  if (std::isnan(value))
    return dtype == DType::F4E2M1 ? format.largest : value;
  if (std::isfinite(value))
    value = std::nearbyint(value / spacingAt(dtype, value)) * spacingAt(dtype, value);
  if (std::abs(value) > format.largest)
    return std::copysign(format.saturates ? format.largest : kInf, value);
  return value;
}

uint64_t encode(DType dtype, double value) {
  if (dtype == DType::F64)
    return std::bit_cast<uint64_t>(value);
  std::optional<FloatFormat> format = formatOf(dtype);
  if (!format)
    return static_cast<uint64_t>(static_cast<int64_t>(value)) &
           (~uint64_t{0} >> (64 - 8 * sizeOf(dtype)));
  value = roundTo(dtype, value);
  if (std::isnan(value))
    return format->signBit() - 1;
  uint64_t sign = std::signbit(value) ? format->signBit() : 0;
  if (std::isinf(value))
    return sign | format->infinity();
  // A normal number's leading 1 carries into the exponent's field.
  auto binade = static_cast<uint64_t>(format->exponentOf(value) - format->leastExponent());
  auto steps = static_cast<uint64_t>(std::abs(value) / spacingAt(dtype, value));
  return sign | ((binade << format->fractionBits) + steps);
}

double decode(DType dtype, uint64_t bits) {
  if (dtype == DType::F64)
    return std::bit_cast<double>(bits);
  std::optional<FloatFormat> format = formatOf(dtype);
  if (dtype == DType::I32)
    return static_cast<int32_t>(bits);
  if (!format)
    return static_cast<double>(static_cast<int64_t>(bits));
  uint64_t magnitude = bits & (format->signBit() - 1);
  int binade = std::max(static_cast<int>(magnitude >> format->fractionBits) - 1, 0);
  auto steps = static_cast<double>(magnitude - (uint64_t(binade) << format->fractionBits));
  double value = std::ldexp(steps, binade + format->leastExponent() - format->fractionBits);
  if (value > format->largest)
    value = magnitude == format->infinity() ? kInf : kNan;
  return bits & format->signBit() ? -value : value;
}

Array::Array(DType dtype, std::vector<int64_t> extents, const Values &values)
    : dtype(dtype), shape(std::move(extents)), bits(Shape(shape).elements()) {
  for (size_t i = 0; i < bits.size(); ++i)
    set(i, values.at(values.size() == 1 ? 0 : i));
}

Values Array::values() const {
  Values result(bits.size());
  for (size_t i = 0; i < bits.size(); ++i)
    result[i] = (*this)[i];
  return result;
}

Array Array::slice(size_t axis, int64_t begin, int64_t end) const {
  Array result;
  result.dtype = dtype;
  result.shape = shape;
  result.shape[axis] = end - begin;
  int64_t inner = product(shape, axis + 1, shape.size());
  for (int64_t outer = 0; outer < product(shape, 0, axis); ++outer) {
    auto start = bits.begin() + outer * shape[axis] * inner;
    result.bits.insert(result.bits.end(), start + begin * inner, start + end * inner);
  }
  return result;
}

Array stack(const std::vector<Array> &parts) {
  Array result = parts.front();
  result.shape.insert(result.shape.begin(), static_cast<int64_t>(parts.size()));
  for (size_t i = 1; i < parts.size(); ++i)
    result.bits.insert(result.bits.end(), parts[i].bits.begin(), parts[i].bits.end());
  return result;
}

Array gaussian(DType dtype, std::vector<int64_t> shape, double deviation, unsigned seed) {
  // Box and Muller's method, since standard libraries differ in their normal distributions.
  std::mt19937 engine(seed);
  auto uniform = [&] { return (static_cast<double>(engine()) + 0.5) * 0x1p-32; };
  Values values(Shape(shape).elements());
  for (double &value : values) {
    double radius = deviation * std::sqrt(-2 * std::log(uniform()));
    value = radius * std::cos(2 * std::numbers::pi * uniform());
  }
  return {dtype, std::move(shape), values};
}

Array list(DType dtype, const Values &values) {
  return {dtype, {static_cast<int64_t>(values.size())}, values};
}

} // namespace kiln::test
