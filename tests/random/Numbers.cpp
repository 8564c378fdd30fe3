#include "tests/random/Numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>

namespace kiln::fuzz {
namespace {

static_assert(std::numeric_limits<Exact>::digits >= 64);

struct Description {
  const char *spelling;
  int width;
};
constexpr Description kDescriptions[] = {{"bool", 1},  {"i8", 8},     {"i16", 16},   {"i32", 32},
                                         {"i64", 64},  {"u8", 8},     {"u16", 16},   {"u32", 32},
                                         {"u64", 64},  {"f32", 32},   {"f64", 64},   {"f16", 16},
                                         {"bf16", 16}, {"f8e4m3", 8}, {"f8e5m2", 8}, {"f4e2m1", 4}};

/// A storage type. The code after `largest` is infinity, if there is one; later codes are NaN.
struct SmallFloat {
  int mantissa;
  int bias;
  Bits largest;
  bool hasInfinity;
  bool saturates;
};

SmallFloat formatOf(Element type) {
  constexpr SmallFloat kFormats[] = {{10, 15, 0x7BFF, true, false},
                                     {7, 127, 0x7F7F, true, false},
                                     {3, 7, 0x7E, false, true},
                                     {2, 15, 0x7B, true, true},
                                     {1, 1, 0x7, false, true}};
  return kFormats[static_cast<int>(type) - static_cast<int>(Element::F16)];
}

Bits signBit(Element type) { return Bits{1} << (widthOf(type) - 1); }

Exact decodeSmall(Element type, Bits bits) {
  SmallFloat format = formatOf(type);
  Bits code = bits & ~signBit(type);
  Exact sign = code == bits ? 1 : -1;
  if (code > format.largest)
    return format.hasInfinity && code == format.largest + 1 ? sign * INFINITY : NAN;
  int exponent = std::max(static_cast<int>(code >> format.mantissa), 1);
  Bits significand = code - (static_cast<Bits>(exponent - 1) << format.mantissa);
  return sign *
         std::ldexp(static_cast<double>(significand), exponent - format.bias - format.mantissa);
}

Bits encodeSmall(Element type, Exact value) {
  if (std::isnan(value))
    return signBit(type) - 1;
  SmallFloat format = formatOf(type);
  Exact magnitude = std::min(std::abs(value), Exact{1e300});
  int exponent = std::max(magnitude == 0 ? 0 : std::ilogb(magnitude) + format.bias, 1);
  auto significand =
      static_cast<Bits>(std::rint(std::ldexp(magnitude, format.mantissa + format.bias - exponent)));
  Bits code = (static_cast<Bits>(exponent - 1) << format.mantissa) + significand;
  if (code > format.largest)
    code = format.saturates ? format.largest : format.largest + 1;
  return std::signbit(value) ? code | signBit(type) : code;
}

Wide floorDivide(Wide a, Wide b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// The order of `minimum` and `maximum`, for all but NaN.
bool isBelow(Element type, Bits a, Bits b) {
  Exact x = decode(type, a), y = decode(type, b);
  return x < y || (x == y && std::signbit(x) && !std::signbit(y));
}
Bits minimum(Element type, Bits a, Bits b) { return isNan(type, b) || isBelow(type, b, a) ? b : a; }
Bits maximum(Element type, Bits a, Bits b) { return isNan(type, b) || isBelow(type, a, b) ? b : a; }

using Table = std::map<std::string, ElementFunction>;

// In each table the operands are `a`, `b` and `c`, and their type is `t`.
#define KILN_ON_BITS(result)                                                                       \
  []([[maybe_unused]] Element t, [[maybe_unused]] Bits a, [[maybe_unused]] Bits b,                 \
     [[maybe_unused]] Bits c) -> Bits { return result; }

const Table kAnyType = {
    {"==", KILN_ON_BITS(decode(t, a) == decode(t, b))},
    {"!=", KILN_ON_BITS(decode(t, a) != decode(t, b))},
    {"<", KILN_ON_BITS(decode(t, a) < decode(t, b))},
    {"<=", KILN_ON_BITS(decode(t, a) <= decode(t, b))},
    {">", KILN_ON_BITS(decode(t, a) > decode(t, b))},
    {">=", KILN_ON_BITS(decode(t, a) >= decode(t, b))},
    {"is_nan", KILN_ON_BITS(isNan(t, a))},
    {"is_finite", KILN_ON_BITS(std::isfinite(decode(t, a)))},
    {"where", KILN_ON_BITS(a ? b : c)},
    {"minimum", KILN_ON_BITS(minimum(t, a, b))},
    {"maximum", KILN_ON_BITS(maximum(t, a, b))},
    {"clamp", KILN_ON_BITS(minimum(t, maximum(t, a, b), c))},
    {"copysign", KILN_ON_BITS((a & ~signBit(t)) | (visibleBits(t, b) & signBit(t)))},
    {"and", KILN_ON_BITS(a && b)},
    {"or", KILN_ON_BITS(a || b)},
    {"not", KILN_ON_BITS(!a)},
};

Bits highHalf(Element type, Bits a, Bits b) {
  using Unsigned = unsigned __int128;
  return static_cast<Unsigned>(widen(type, a)) * static_cast<Unsigned>(widen(type, b)) >>
         widthOf(type);
}

const Table kIntegers = {
    {"+", KILN_ON_BITS(wrap(t, a + b))},
    {"-", KILN_ON_BITS(wrap(t, a - b))},
    {"*", KILN_ON_BITS(wrap(t, a *b))},
    {"//", KILN_ON_BITS(wrap(t, floorDivide(widen(t, a), widen(t, b))))},
    {"%", KILN_ON_BITS(b == 0 ? 0 : wrap(t, a - b * floorDivide(widen(t, a), widen(t, b))))},
    {"cdiv", KILN_ON_BITS(wrap(t, -floorDivide(-widen(t, a), widen(t, b))))},
    {"&", KILN_ON_BITS(a & b)},
    {"|", KILN_ON_BITS(a | b)},
    {"^", KILN_ON_BITS(a ^ b)},
    {"<<", KILN_ON_BITS(b < 64 ? wrap(t, a << b) : 0)},
    {">>", KILN_ON_BITS(wrap(t, widen(t, a) >> std::min<Bits>(b, 64)))},
    {"~", KILN_ON_BITS(wrap(t, ~a))},
    {"neg", KILN_ON_BITS(wrap(t, -a))},
    {"abs", KILN_ON_BITS(wrap(t, widen(t, a) < 0 ? -a : a))},
    {"mul_hi", KILN_ON_BITS(wrap(t, highHalf(t, a, b)))},
    {"popcount", KILN_ON_BITS(std::popcount(a))},
    {"clz", KILN_ON_BITS(std::countl_zero(a) - (64 - widthOf(t)))},
};

/// `Word` is the unsigned type of `Float`'s width.
template <typename Float, typename Word>
struct Floats {
  static Float in(Bits bits) { return std::bit_cast<Float>(static_cast<Word>(bits)); }
  static Bits out(Float value) { return std::bit_cast<Word>(value); }

  static const Table &table() {
    static const Table kTable = {
        {"+", KILN_ON_BITS(out(in(a) + in(b)))},
        {"-", KILN_ON_BITS(out(in(a)-in(b)))},
        {"*", KILN_ON_BITS(out(in(a)*in(b)))},
        {"/", KILN_ON_BITS(out(in(a) / in(b)))},
        {"fma", KILN_ON_BITS(out(std::fma(in(a), in(b), in(c))))},
        {"neg", KILN_ON_BITS(out(-in(a)))},
        {"abs", KILN_ON_BITS(out(std::abs(in(a))))},
        {"floor", KILN_ON_BITS(out(std::floor(in(a))))},
        {"ceil", KILN_ON_BITS(out(std::ceil(in(a))))},
        {"trunc", KILN_ON_BITS(out(std::trunc(in(a))))},
        {"round_even", KILN_ON_BITS(out(std::rint(in(a))))},
        {"round_away", KILN_ON_BITS(out(std::round(in(a))))},
        {"sqrt", KILN_ON_BITS(out(std::sqrt(in(a))))},
    };
    return kTable;
  }
};
using F32 = Floats<float, uint32_t>;
using F64 = Floats<double, uint64_t>;

#undef KILN_ON_BITS

} // namespace

const char *spelling(Element type) { return kDescriptions[static_cast<int>(type)].spelling; }
int widthOf(Element type) { return kDescriptions[static_cast<int>(type)].width; }

Bits wrap(Element type, uint64_t bits) { return bits & (~Bits{0} >> (64 - widthOf(type))); }

int64_t toInt64(Element type, Bits bits) {
  return static_cast<int64_t>(isSigned(type) ? (bits ^ signBit(type)) - signBit(type) : bits);
}

Wide widen(Element type, Bits bits) {
  return isSigned(type) ? Wide{toInt64(type, bits)} : Wide{bits};
}

Exact decode(Element type, Bits bits) {
  if (isStorage(type))
    return decodeSmall(type, bits);
  if (isFloat(type))
    return type == Element::F32 ? F32::in(bits) : F64::in(bits);
  return isSigned(type) ? static_cast<Exact>(toInt64(type, bits)) : static_cast<Exact>(bits);
}

Bits encode(Element type, Exact value) {
  if (isStorage(type))
    return encodeSmall(type, value);
  if (isFloat(type))
    return type == Element::F32 ? F32::out(static_cast<float>(value))
                                : F64::out(static_cast<double>(value));
  if (type == Element::Bool)
    return value != 0;
  if (std::isnan(value))
    return 0;
  Bits lowest = isSigned(type) ? signBit(type) : 0;
  Exact inRange = std::clamp(value, decode(type, lowest), decode(type, wrap(type, lowest - 1)));
  return wrap(type, static_cast<Wide>(inRange));
}

Bits convert(Element from, Element to, Bits bits) {
  if (isInteger(from) && isInteger(to))
    return wrap(to, toInt64(from, bits));
  return encode(to, decode(from, bits));
}

bool isNan(Element type, Bits bits) { return isFloat(type) && std::isnan(decode(type, bits)); }

Bits visibleBits(Element type, Bits bits) { return isNan(type, bits) ? signBit(type) - 1 : bits; }

ElementFunction exactFunction(const std::string &name, Element type) {
  const Table &own = !isFloat(type)         ? kIntegers
                     : type == Element::F32 ? F32::table()
                                            : F64::table();
  for (const Table *table : {&own, &kAnyType})
    if (auto found = table->find(name); found != table->end())
      return found->second;
  return nullptr;
}

} // namespace kiln::fuzz
