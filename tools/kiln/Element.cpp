#include "tools/kiln/Element.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace kiln::tool {
namespace {

/// A float of 16 bits or fewer. LLVM's APFloat is too slow for a billion elements.
struct NarrowFloat {
  int width;
  int mantissaBits;
  int minExponent;
  double limit; ///< What larger values become: the largest value, or the one encoded as infinity.
  uint64_t firstNonFinite;
  bool hasInfinity;

  uint64_t signBit() const { return uint64_t{1} << (width - 1); }

  uint64_t encode(double value) const {
    if (std::isnan(value))
      return signBit() - 1;
    const double magnitude = std::min(std::abs(value), limit);
    const int64_t exponent =
        std::max<int64_t>((std::bit_cast<int64_t>(magnitude) >> 52) - 1023, minExponent);
    // Adding a double whose last place is the result's makes the hardware round to even.
    const int64_t anchor = (exponent - mantissaBits + 52 + 1023) << 52;
    const int64_t steps =
        std::bit_cast<int64_t>(std::bit_cast<double>(anchor) + magnitude) - anchor;
    return (std::signbit(value) ? signBit() : 0) |
           (((exponent - minExponent) << mantissaBits) + steps);
  }

  double decode(uint64_t bits) const {
    const uint64_t magnitude = bits & (signBit() - 1);
    const uint64_t binade = std::max<uint64_t>(magnitude >> mantissaBits, 1) - 1;
    double value = std::ldexp(magnitude - (binade << mantissaBits),
                              static_cast<int>(binade) + minExponent - mantissaBits);
    if (magnitude >= firstNonFinite)
      value = hasInfinity && magnitude == firstNonFinite ? INFINITY : NAN;
    return bits & signBit() ? -value : value;
  }
};

const NarrowFloat &narrowFloat(DType dtype) {
  static constexpr NarrowFloat kF16 = {16, 10, -14, 0x1p16, 0x7C00, true};
  static constexpr NarrowFloat kBF16 = {16, 7, -126, 0x1p128, 0x7F80, true};
  static constexpr NarrowFloat kE4M3 = {8, 3, -6, 448, 0x7F, false};
  static constexpr NarrowFloat kE5M2 = {8, 2, -14, 57344, 0x7C, true};
  if (dtype == DType::F16 || dtype == DType::BF16)
    return dtype == DType::F16 ? kF16 : kBF16;
  return dtype == DType::F8E4M3 ? kE4M3 : kE5M2;
}

bool isSigned(DType dtype) {
  return llvm::is_contained({DType::I8, DType::I16, DType::I32, DType::I64}, dtype);
}

/// Holds every `Number` exactly.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

Wide widen(Number number) {
  return std::visit([](auto value) { return static_cast<Wide>(value); }, number);
}

/// The value of an integer type or `bool` that `value` truncates and saturates to.
Wide nearestInteger(Wide value, DType dtype) {
  const size_t bits = dtype == DType::Bool ? 1 : 8 * sizeOf(dtype);
  const Wide least = isSigned(dtype) ? llvm::minIntN(bits) : 0;
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), least, least + llvm::maxUIntN(bits));
}

uint64_t integerBits(Wide value) {
  return value < 0 ? static_cast<uint64_t>(static_cast<int64_t>(value))
                   : static_cast<uint64_t>(value);
}

template <typename T>
std::string shortest(T value) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

} // namespace

bool isFloat(DType dtype) {
  using enum DType;
  return llvm::is_contained({F16, BF16, F32, F64, F8E4M3, F8E5M2, F4E2M1}, dtype);
}

std::optional<Number> parseNumber(llvm::StringRef text) {
  if (text == "True" || text == "true" || text == "False" || text == "false")
    return text.size() == 4;

  const bool negative = text.consume_front("-");
  if (!negative)
    text.consume_front("+");
  if (text.empty() || text.starts_with("-") || text.starts_with("_"))
    return std::nullopt;
  std::string digits = text.str();
  std::erase(digits, '_');

  // Without a prefix, LLVM would take a leading zero to mean octal.
  const bool hasPrefix = digits.size() > 2 && digits[0] == '0' && std::isalpha(digits[1]);
  if (uint64_t value = 0; !llvm::StringRef(digits).getAsInteger(hasPrefix ? 0 : 10, value)) {
    if (!negative)
      return value > INT64_MAX ? Number(value) : Number(static_cast<int64_t>(value));
    if (value <= uint64_t{1} << 63)
      return static_cast<int64_t>(-value);
  }
  double real = 0;
  const char *end = digits.data() + digits.size();
  if (const auto [stop, error] = std::from_chars(digits.data(), end, real);
      stop != end || error != std::errc())
    return std::nullopt;
  return negative ? -real : real;
}

double toReal(Number number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

std::string formatNumber(Number number, DType dtype) {
  if (const bool *truth = std::get_if<bool>(&number))
    return *truth ? "True" : "False";
  if (const double *real = std::get_if<double>(&number)) {
    if (std::isnan(*real))
      return "nan";
    return dtype == DType::F64 ? shortest(*real) : shortest(static_cast<float>(*real));
  }
  return std::visit([](auto value) { return std::to_string(value); }, number);
}

uint64_t castBits(double value, DType dtype) {
  if (dtype == DType::Bool)
    return value != 0;
  if (dtype == DType::F32)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (dtype == DType::F64)
    return std::bit_cast<uint64_t>(value);
  return isFloat(dtype) ? narrowFloat(dtype).encode(value)
                        : integerBits(nearestInteger(value, dtype));
}

std::optional<uint64_t> convertedBits(Number number, DType dtype) {
  if (isFloat(dtype))
    return castBits(toReal(number), dtype);
  const Wide value = widen(number);
  return nearestInteger(value, dtype) == value ? std::optional(integerBits(value)) : std::nullopt;
}

Number numberFromBits(uint64_t bits, DType dtype) {
  if (dtype == DType::Bool)
    return bits != 0;
  if (dtype == DType::F32)
    return double{std::bit_cast<float>(static_cast<uint32_t>(bits))};
  if (dtype == DType::F64)
    return std::bit_cast<double>(bits);
  if (isFloat(dtype))
    return narrowFloat(dtype).decode(bits);
  if (isSigned(dtype))
    return llvm::SignExtend64(bits, 8 * sizeOf(dtype));
  return bits > INT64_MAX ? Number(bits) : Number(static_cast<int64_t>(bits));
}

Number elementOf(const HostTensor &tensor, size_t index) {
  const size_t size = sizeOf(tensor.type().dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, &tensor.bytes()[index * size], size);
  return numberFromBits(bits, tensor.type().dtype);
}

std::string formatType(const tensorfile::TensorType &type) {
  return nameOf(type.dtype) + tensorfile::formatShape(type.shape);
}

} // namespace kiln::tool
