#include "runtime/device/cpu/TensorCores.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kiln::runtime::cpu {
namespace {

using support::DType;

/// A zero takes no part in lining terms up, whatever it is multiplied by.
constexpr int32_t kExponentOfZero = -1000;
constexpr uint32_t kNan = 0x7fffffff;

double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

/// A subnormal has the exponent of the least normal number.
int exponentOf(float value) {
  const int field = static_cast<int>(std::bit_cast<uint32_t>(value) >> 23 & 0xff);
  return value == 0 ? kExponentOfZero : std::max(field, 1) - 127;
}

/// Towards zero, except that it overflows to infinity.
float truncate(double exact) {
  const auto nearest = static_cast<float>(exact);
  const bool isTooFar = std::abs(nearest) > std::abs(exact) && std::abs(exact) < 0x1p128;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) - (isTooFar ? 1 : 0)) + 0.0F;
}

} // namespace

TensorCore::TensorCore(DType element, bool hasHopperSums)
    : element(element), hasHopperSums(hasHopperSums) {}

Factors TensorCore::decode(const StepBytes &bytes) const {
  Factors factors{bytes, {}, {}, /*areFinite=*/true};
  if (element == DType::I8)
    return factors;
  const int fractionBits = element == DType::F16 ? 10 : 7;
  const int highest = (1 << (15 - fractionBits)) - 1, bias = highest / 2;
  const auto codes = std::bit_cast<std::array<uint16_t, Factors::kFloats>>(bytes);
  for (size_t k = 0; k < codes.size(); ++k) {
    const int field = codes[k] >> fractionBits & highest, exponent = std::max(field, 1) - bias;
    const int fraction = codes[k] & ((1 << fractionBits) - 1);
    double size =
        (fraction + (field ? 1 << fractionBits : 0)) * powerOfTwo(exponent - fractionBits);
    if (field == highest) {
      size = fraction ? std::numeric_limits<double>::quiet_NaN() : HUGE_VAL;
      factors.areFinite = false;
    }
    factors.values[k] = codes[k] >> 15 ? -size : size;
    factors.exponents[k] = size == 0 ? kExponentOfZero : exponent;
  }
  return factors;
}

/// Lines up exact products and the sum with the largest exponent, cuts each off, and adds them.
template <size_t count>
float TensorCore::addGroup(const Factors &row, const Factors &column, size_t first,
                           float sum) const {
  const auto product = [&](size_t k) { return row.values[first + k] * column.values[first + k]; };
  if (!row.areFinite || !column.areFinite || !std::isfinite(sum)) {
    double plain = sum;
    for (size_t k = 0; k < count; ++k)
      plain += product(k);
    if (!std::isfinite(plain))
      return static_cast<float>(plain);
  }
  const int fractionBits = hasHopperSums ? 25 : 24;
  int top = std::max(hasHopperSums ? -133 : -132, exponentOf(sum));
  for (size_t k = 0; k < count; ++k)
    top = std::max(top, row.exponents[first + k] + column.exponents[first + k]);
  // Each product is below 2^27 units, so together they fit 32 bits.
  const double scale = powerOfTwo(fractionBits - top);
  int32_t units = 0;
  for (size_t k = 0; k < count; ++k)
    units += static_cast<int32_t>(product(k) * scale);
  const int64_t total = units + static_cast<int64_t>(sum * scale);
  return truncate(static_cast<double>(total) * powerOfTwo(top - fractionBits));
}

uint32_t TensorCore::step(const Factors &row, const Factors &column, uint32_t sum) const {
  if (element == DType::I8) {
    for (size_t k = 0; k < row.bytes.size(); ++k)
      sum += static_cast<int8_t>(row.bytes[k]) * static_cast<int8_t>(column.bytes[k]);
    return sum;
  }
  constexpr size_t kHalf = Factors::kFloats / 2;
  const auto start = std::bit_cast<float>(sum);
  const float result =
      hasHopperSums ? addGroup<Factors::kFloats>(row, column, 0, start)
                    : addGroup<kHalf>(row, column, kHalf, addGroup<kHalf>(row, column, 0, start));
  return std::isnan(result) ? kNan : std::bit_cast<uint32_t>(result);
}

} // namespace kiln::runtime::cpu
