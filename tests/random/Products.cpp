#include "tests/random/Products.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace kiln::fuzz {
namespace {

constexpr int kLeastF32Exponent = -126, kF32FractionBits = 23;

/// A tensor core adds a group of exact products and the running total in one step. It lines them
/// all up with the largest exponent among them, cuts each off below `fractionBits`, adds them
/// exactly, and cuts the sum to an `f32`. Both cuts are towards zero.
struct Adder {
  size_t groupSize;
  int fractionBits;
  int lowestAlignment; ///< The exponent that terms line up with where all of theirs are lower.
};
constexpr Adder kHopper{16, 25, -133}, kAmpere{8, 24, -132};

/// A subnormal has the exponent of the least normal number.
int exponentOf(double value, int leastExponent) {
  return std::max(std::ilogb(value), leastExponent);
}

double truncated(double value, double unit) { return std::trunc(value / unit) * unit; }

/// From 2^128 up it gives infinity, where IEEE 754 would give the largest finite number.
float truncatedToF32(double value) {
  if (std::abs(value) >= 0x1p128)
    return value > 0 ? INFINITY : -INFINITY;
  double unit = std::ldexp(1.0, exponentOf(value, kLeastF32Exponent) - kF32FractionBits);
  return static_cast<float>(truncated(value, unit));
}

float withoutNegativeZero(float value) { return value == 0 ? 0 : value; }

float addGroup(std::span<const double> row, std::span<const double> column, float total,
               int leastExponent, const Adder &adder) {
  // No finite terms overflow a `double`, so this is finite unless one of them is not.
  double plainSum = total;
  for (size_t k = 0; k < row.size(); ++k)
    plainSum += row[k] * column[k];
  if (!std::isfinite(plainSum))
    return static_cast<float>(plainSum);

  int alignment = adder.lowestAlignment;
  if (total != 0)
    alignment = std::max(alignment, exponentOf(total, kLeastF32Exponent));
  // A product is not normalised: its exponent is the sum of its factors'.
  for (size_t k = 0; k < row.size(); ++k)
    if (row[k] != 0 && column[k] != 0)
      alignment = std::max(alignment, exponentOf(row[k], leastExponent) +
                                          exponentOf(column[k], leastExponent));

  double unit = std::ldexp(1.0, alignment - adder.fractionBits), sum = truncated(total, unit);
  for (size_t k = 0; k < row.size(); ++k)
    sum += truncated(row[k] * column[k], unit);
  return truncatedToF32(sum);
}

std::vector<double> valuesOf(const Tile &tile) {
  std::vector<double> values;
  values.reserve(tile.elements.size());
  for (Bits element : tile.elements)
    values.push_back(static_cast<double>(decode(tile.type.element, element)));
  return values;
}

Bits multiplyElement(Element operands, std::span<const double> row, std::span<const double> column,
                     Bits start, TensorCore core) {
  using enum Element;
  if (operands == I8)
    return wrap(I32, multiplyIntegers(row, column, static_cast<int32_t>(start)));
  auto total = std::bit_cast<float>(static_cast<uint32_t>(start));
  if (operands == F32)
    return encode(F32, multiplyWithFma(row, column, total));
  return encode(F32, multiplyOnTensorCores(row, column, total, operands == F16 ? -14 : -126, core));
}

} // namespace

float multiplyOnTensorCores(std::span<const double> row, std::span<const double> column,
                            float start, int leastExponent, TensorCore core) {
  const Adder &adder = core == TensorCore::Hopper ? kHopper : kAmpere;
  // Zeros change no step's result, so the padding is left out.
  for (size_t first = 0; first < row.size(); first += adder.groupSize) {
    size_t size = std::min(adder.groupSize, row.size() - first);
    start = addGroup(row.subspan(first, size), column.subspan(first, size), start, leastExponent,
                     adder);
  }
  return withoutNegativeZero(start);
}

float multiplyWithFma(std::span<const double> row, std::span<const double> column, float start) {
  for (size_t k = 0; k < row.size(); ++k)
    start = std::fma(static_cast<float>(row[k]), static_cast<float>(column[k]), start);
  return withoutNegativeZero(start);
}

int32_t multiplyIntegers(std::span<const double> row, std::span<const double> column,
                         int32_t start) {
  int64_t sum = start;
  for (size_t k = 0; k < row.size(); ++k)
    sum += static_cast<int64_t>(row[k] * column[k]);
  return static_cast<int32_t>(sum);
}

Tile multiplyTiles(const Tile &a, const Tile &b, Tile start, TensorCore core) {
  const std::vector<double> rows = valuesOf(a), columns = valuesOf(transposeTile(b, {1, 0}));
  size_t depth = b.type.shape[0], width = b.type.shape[1];
  for (size_t i = 0; i < start.elements.size(); ++i)
    start.elements[i] = multiplyElement(
        a.type.element, std::span(rows).subspan(i / width * depth, depth),
        std::span(columns).subspan(i % width * depth, depth), start.elements[i], core);
  return start;
}

} // namespace kiln::fuzz
