#include "runtime/device/cpu/SpecialFunctions.h"

#include "runtime/device/cpu/SpecialTables.h"

#include <bit>
#include <cmath>

namespace kiln::runtime::cpu {
namespace {

constexpr int kFractionBits = 23, kBias = 127, kTopField = 255;
constexpr int32_t kOne = 1 << kFractionBits, kFractionMask = kOne - 1;

/// How one function adds up its terms. The shifts put each in the units of the sum.
struct Form {
  const Quadratic *rows;
  int variableBits;
  int constantShift, slopeShift;
  int64_t offset; ///< It makes up for what the cuts lose.
  int point;      ///< The sum's fraction bits.
};

constexpr Form kExp2{kExp2Rows.data(), 17, 32, 19, 0xBF100000, 57};
constexpr Form kLog2{kLog2Rows.data(), 17, 30, 18, 0x0D140001, 56};
constexpr Form kReciprocal{kReciprocalRows.data(), 16, 30, 17, 0x0FCE0000, 56};

constexpr int kSquarerBits = 17;

/// The squarer leaves out each partial product below 2^19.
int64_t roughSquare(int64_t x) {
  constexpr int kLowestColumn = 19;
  int64_t sum = 0;
  for (int bit = (kLowestColumn + 1) / 2; bit < kSquarerBits; ++bit) {
    // A bit meets itself once, and each lower bit twice.
    const int64_t own = int64_t{1} << bit, partners = own + 2 * (x & (own - 1));
    sum += (x >> bit & 1) * (partners >> (kLowestColumn - bit));
  }
  return sum << kLowestColumn;
}

int64_t sumOf(const Form &form, int32_t fraction) {
  const Quadratic &row = form.rows[fraction >> form.variableBits];
  const int64_t variable = fraction & ((1 << form.variableBits) - 1);
  const int spare = kSquarerBits - form.variableBits;
  return (int64_t{row.constant} << form.constantShift) + form.offset +
         row.slope * (variable << form.slopeShift) +
         row.curve * (roughSquare(variable << spare) >> 2 * spare);
}

/// `whole * 2^exponent`, cut to 24 bits, for a positive `whole`.
float cutToSingle(uint64_t whole, int exponent) {
  const int zeros = std::countl_zero(whole), field = exponent + 63 - zeros + kBias;
  if (field <= 0)
    return 0;
  if (field >= kTopField)
    return INFINITY;
  const auto fraction = static_cast<int32_t>(whole << zeros >> (63 - kFractionBits));
  return std::bit_cast<float>(field << kFractionBits | (fraction & kFractionMask));
}

struct Fields {
  explicit Fields(float x) {
    const auto bits = std::bit_cast<int32_t>(x);
    exponent = (bits >> kFractionBits & kTopField) - kBias;
    fraction = bits & kFractionMask;
  }

  bool isFlushed() const { return exponent == -kBias; }

  int exponent;
  int32_t fraction;
};

} // namespace

float approximateExp2(float x) {
  if (std::isnan(x))
    return x;
  if (std::fabs(x) > kTopField)
    return x < 0 ? 0 : INFINITY;
  auto fixed = static_cast<int32_t>(x * kOne);
  // A negative operand is complemented and not negated, unless it is whole.
  if (fixed < 0 && (fixed & kFractionMask) != 0)
    --fixed;
  return cutToSingle(sumOf(kExp2, fixed & kFractionMask), (fixed >> kFractionBits) - kExp2.point);
}

float approximateLog2(float x) {
  const Fields fields(x);
  if (fields.isFlushed())
    return -INFINITY;
  if (x < 0)
    return NAN;
  if (!std::isfinite(x))
    return x;
  if (x == 1)
    return 0;
  constexpr int kDropped = 20; // A result near 0 has fewer than 24 bits.
  const int64_t sum = sumOf(kLog2, fields.fraction) + (int64_t{fields.exponent} << kLog2.point);
  const float magnitude = cutToSingle(std::abs(sum) >> kDropped, kDropped - kLog2.point);
  return sum < 0 ? -magnitude : magnitude;
}

float approximateReciprocal(float x) {
  if (std::isnan(x))
    return x;
  const Fields fields(x);
  if (fields.isFlushed())
    return std::copysign(INFINITY, x);
  const int64_t sum =
      fields.fraction == 0 ? int64_t{1} << kReciprocal.point : sumOf(kReciprocal, fields.fraction);
  return std::copysign(cutToSingle(sum, -kReciprocal.point - fields.exponent), x);
}

} // namespace kiln::runtime::cpu
