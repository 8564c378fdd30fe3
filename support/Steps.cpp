#include "support/Steps.h"

#include "support/Casts.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>
#include <utility>

namespace kiln::support {
namespace {

constexpr OpcodeTraits kOpcodes[] = {
#define KILN_OPCODE(enumerator, ...) {Opcode::enumerator, __VA_ARGS__},
#include "support/Opcodes.def"
};

constexpr int64_t kProgramLimit = int64_t{1} << 31;

/// What a register holds for a value of `dtype` whose own bits are the low ones of `bits`.
uint64_t extend(uint64_t bits, DType dtype) {
  if (dtype == DType::I64)
    return bits;
  unsigned width = bitWidth(dtype);
  return isSigned(dtype) ? llvm::SignExtend64(bits, width)
                         : bits & llvm::maskTrailingOnes<uint64_t>(width);
}

uint64_t cast(uint64_t bits, DType from, DType to) {
  if (isFloat(from))
    return extend(castFloat(floatOf(bits, from), to).getZExtValue(), to);
  if (isInteger(to))
    return extend(bits, to);
  // Only a u64 past i64's range needs a second word.
  bool isWide = from == DType::U64 && static_cast<int64_t>(bits) < 0;
  return castInteger(llvm::APInt(isWide ? 65 : 64, bits), to).getZExtValue();
}

uint64_t bitcast(uint64_t bits, DType from, DType to) {
  if (isFloat(from) && floatOf(bits, from).isNaN())
    bits = llvm::maskTrailingOnes<uint64_t>(bitWidth(from) - 1);
  return extend(bits, to);
}

/// None if the opcode is no comparison.
template <typename T>
std::optional<bool> compare(Opcode opcode, T a, T b) {
  switch (opcode) {
  case Opcode::Eq:
    return a == b;
  case Opcode::Ne:
    return a != b;
  case Opcode::Lt:
    return a < b;
  case Opcode::Le:
    return a <= b;
  case Opcode::Gt:
    return a > b;
  case Opcode::Ge:
    return a >= b;
  default:
    return std::nullopt;
  }
}

/// By squaring. Returns whether it overflowed.
template <typename T>
bool power(T base, uint64_t exponent, T &result) {
  for (result = 1; exponent != 0; exponent /= 2)
    if ((exponent % 2 != 0 && __builtin_mul_overflow(result, base, &result)) ||
        (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
      return true;
  return false;
}

/// `T` is the 64-bit type of the operands' signedness. Returns whether it overflowed.
template <typename T>
bool computeInteger(Opcode opcode, DType dtype, T a, T b, T &result) {
  constexpr bool kSigned = std::is_signed_v<T>;
  using Wide = std::conditional_t<kSigned, __int128, unsigned __int128>;
  auto count = static_cast<uint64_t>(b);
  switch (opcode) {
  case Opcode::Abs:
    result = a;
    return std::cmp_less(a, 0) && __builtin_sub_overflow(0, a, &result);
  case Opcode::Neg:
    return __builtin_sub_overflow(0, a, &result);
  case Opcode::Add:
    return __builtin_add_overflow(a, b, &result);
  case Opcode::Sub:
    return __builtin_sub_overflow(a, b, &result);
  case Opcode::Mul:
    return __builtin_mul_overflow(a, b, &result);
  case Opcode::Shl:
    result = count < 64 ? static_cast<uint64_t>(a) << count : 0;
    return count < 64 ? result >> count != a : a != 0;
  case Opcode::FloorDiv:
    if (std::cmp_equal(b, -1))
      return __builtin_sub_overflow(0, a, &result);
    result = b == 0 ? 0 : a / b - (std::cmp_less(a ^ b, 0) && a % b != 0);
    return false;
  case Opcode::CeilDiv:
    if (std::cmp_equal(b, -1))
      return __builtin_sub_overflow(0, a, &result);
    result = b == 0 ? 0 : a / b + (!std::cmp_less(a ^ b, 0) && a % b != 0);
    return false;
  case Opcode::Pow:
    return power(a, count, result);
  case Opcode::Mod:
    result = b == 0 || std::cmp_equal(b, -1) ? 0 : a % b;
    result += result != 0 && std::cmp_less(a ^ b, 0) ? b : 0;
    return false;
  case Opcode::Shr:
    result = static_cast<Wide>(a) >> std::min<uint64_t>(count, 64);
    return false;
  case Opcode::MulHi:
    result = static_cast<Wide>(a) * b >> bitWidth(dtype);
    return false;
  case Opcode::Not:
    result = extend(~a, dtype);
    return false;
  case Opcode::Popcount:
  case Opcode::Clz: {
    unsigned width = bitWidth(dtype);
    uint64_t bits = a & llvm::maskTrailingOnes<uint64_t>(width);
    result = opcode == Opcode::Clz ? width - std::bit_width(bits) : std::popcount(bits);
    return false;
  }
  case Opcode::And:
    result = a & b;
    return false;
  case Opcode::Or:
    result = a | b;
    return false;
  case Opcode::Xor:
    result = a ^ b;
    return false;
  case Opcode::Min:
    result = std::min(a, b);
    return false;
  case Opcode::Max:
    result = std::max(a, b);
    return false;
  default:
    result = compare(opcode, a, b).value_or(false);
    return false;
  }
}

/// Returns whether the exact result fits `dtype`.
template <typename T>
bool runInteger(const Step &step, uint64_t a, uint64_t b, uint64_t &result) {
  T exact = 0;
  bool overflows = computeInteger<T>(step.opcode, step.dtype, a, b, exact);
  result = extend(exact, step.dtype);
  return !overflows && result == static_cast<uint64_t>(exact);
}

template <typename T>
T computeFloat(Opcode opcode, T a, T b, T c) {
  switch (opcode) {
  case Opcode::Fma:
    return std::fma(a, b, c);
  case Opcode::Neg:
    return -a;
  case Opcode::Abs:
    return std::abs(a);
  case Opcode::Add:
    return a + b;
  case Opcode::Sub:
    return a - b;
  case Opcode::Mul:
    return a * b;
  case Opcode::Div:
    return a / b;
  case Opcode::Pow:
    return std::pow(a, b);
  case Opcode::CopySign:
    return std::copysign(a, std::isnan(b) ? T(1) : b);
  case Opcode::Floor:
    return std::floor(a);
  case Opcode::Ceil:
    return std::ceil(a);
  case Opcode::Trunc:
    return std::trunc(a);
  case Opcode::RoundEven:
    return std::nearbyint(a);
  case Opcode::RoundAway:
    return std::round(a);
  case Opcode::Sqrt:
    return std::sqrt(a);
  default:
    if (std::isunordered(a, b))
      return a + b;
    return (a == b ? std::signbit(a) : a < b) == (opcode == Opcode::Min) ? a : b;
  }
}

template <typename T, typename Bits>
uint64_t runFloat(Opcode opcode, uint64_t a, uint64_t b, uint64_t c) {
  auto read = [](uint64_t bits) { return std::bit_cast<T>(static_cast<Bits>(bits)); };
  if (std::optional<bool> outcome = compare(opcode, read(a), read(b)))
    return *outcome;
  return std::bit_cast<Bits>(computeFloat(opcode, read(a), read(b), read(c)));
}

bool isLaunchable(const std::array<int64_t, 3> &grid) {
  if (grid[0] < 0 || grid[1] < 0 || grid[2] < 0)
    return false;
  int64_t programs = 0;
  return llvm::is_contained(grid, 0) ||
         (!llvm::MulOverflow(grid[0], grid[1], programs) &&
          !llvm::MulOverflow(programs, grid[2], programs) && programs < kProgramLimit);
}

} // namespace

const OpcodeTraits &traitsOf(Opcode opcode) { return kOpcodes[static_cast<size_t>(opcode)]; }

std::optional<Opcode> parseOpcode(llvm::StringRef name) {
  for (const OpcodeTraits &traits : kOpcodes)
    if (traits.name == name)
      return traits.opcode;
  return std::nullopt;
}

DType Step::resultType() const {
  if (isCast())
    return static_cast<DType>(immediate);
  return compare(opcode, 0, 0) ? DType::Bool : dtype;
}

bool areWellFormed(llvm::ArrayRef<Step> steps, size_t argumentCount) {
  if (steps.empty() || steps.size() > kMaxSteps || steps.front() != kFirstStep)
    return false;
  for (size_t i = 1; i < steps.size(); ++i)
    if (*llvm::max_element(steps[i].operands) >= i ||
        (steps[i].opcode == Opcode::Argument && steps[i].immediate >= argumentCount))
      return false;
  return true;
}

size_t runSteps(llvm::ArrayRef<Step> steps, llvm::ArrayRef<uint64_t> arguments,
                Registers &registers) {
  registers[0] = true;
  for (size_t i = 1; i < steps.size(); ++i) {
    const Step &step = steps[i];
    uint64_t a = registers[step.operands[0]], b = registers[step.operands[1]],
             c = registers[step.operands[2]];
    uint64_t &result = registers[i];
    switch (step.opcode) {
    case Opcode::Constant:
      result = step.immediate;
      break;
    case Opcode::Argument:
      result = extend(arguments[step.immediate], step.dtype);
      break;
    case Opcode::Require:
      if (!a)
        return i;
      break;
    case Opcode::Grid:
      if (!isLaunchable(std::bit_cast<std::array<int64_t, 3>>(std::array{a, b, c})))
        return i;
      break;
    case Opcode::Select:
      result = a ? b : c;
      break;
    case Opcode::Cast:
      result = cast(a, step.dtype, static_cast<DType>(step.immediate));
      break;
    case Opcode::Bitcast:
      result = bitcast(a, step.dtype, static_cast<DType>(step.immediate));
      break;
    default:
      if (step.dtype == DType::F32)
        result = runFloat<float, uint32_t>(step.opcode, a, b, c);
      else if (step.dtype == DType::F64)
        result = runFloat<double, uint64_t>(step.opcode, a, b, c);
      else if (bool fits = isSigned(step.dtype) ? runInteger<int64_t>(step, a, b, result)
                                                : runInteger<uint64_t>(step, a, b, result);
               !fits && c)
        return i;
    }
  }
  return steps.size();
}

} // namespace kiln::support
