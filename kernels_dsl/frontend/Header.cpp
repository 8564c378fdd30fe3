#include "kernels_dsl/frontend/Header.h"

#include "kernels_dsl/frontend/Casts.h"
#include "kernels_dsl/frontend/Opcode.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <charconv>
#include <cmath>

namespace kiln::frontend {
namespace {

using support::DType;
using Opcode = Header::Opcode;

constexpr int64_t kProgramLimit = int64_t{1} << 31;

/// What a register holds for a value of `dtype` whose own bits are the low ones of `bits`.
uint64_t extend(uint64_t bits, DType dtype) {
  if (dtype == DType::I64)
    return bits;
  unsigned width = support::bitWidth(dtype);
  return support::isSigned(dtype) ? llvm::SignExtend64(bits, width)
                                  : bits & llvm::maskTrailingOnes<uint64_t>(width);
}

llvm::APFloat floatOf(uint64_t bits, DType dtype) {
  return {semanticsOf(dtype), llvm::APInt(support::bitWidth(dtype), bits)};
}

uint64_t cast(uint64_t bits, DType from, DType to) {
  if (support::isFloat(from))
    return extend(castFloat(floatOf(bits, from), to).getZExtValue(), to);
  if (support::isInteger(to))
    return extend(bits, to);
  // Only a u64 past i64's range needs a second word.
  bool isWide = from == DType::U64 && static_cast<int64_t>(bits) < 0;
  return castInteger(llvm::APInt(isWide ? 65 : 64, bits), to).getZExtValue();
}

uint64_t bitcast(uint64_t bits, DType from, DType to) {
  if (support::isFloat(from) && floatOf(bits, from).isNaN())
    bits = llvm::maskTrailingOnes<uint64_t>(support::bitWidth(from) - 1);
  return extend(bits, to);
}

template <typename T>
bool compare(Opcode opcode, T a, T b) {
  std::array outcomes = {a == b, a != b, (a < b), a <= b, (a > b), a >= b};
  return outcomes[static_cast<size_t>(opcode) - static_cast<size_t>(Opcode::Eq)];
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
  case Opcode::Mod:
    result = b == 0 || std::cmp_equal(b, -1) ? 0 : a % b;
    result += result != 0 && std::cmp_less(a ^ b, 0) ? b : 0;
    return false;
  case Opcode::Shr:
    result = static_cast<Wide>(a) >> std::min<uint64_t>(count, 64);
    return false;
  case Opcode::MulHi:
    result = static_cast<Wide>(a) * b >> support::bitWidth(dtype);
    return false;
  case Opcode::Not:
    result = extend(~a, dtype);
    return false;
  case Opcode::Popcount:
  case Opcode::Clz: {
    unsigned width = support::bitWidth(dtype);
    uint64_t bits = a & llvm::maskTrailingOnes<uint64_t>(width);
    result = opcode == Opcode::Clz ? width - std::bit_width(bits) : std::popcount(bits);
    return false;
  }
  default:
    result = opcode == Opcode::And   ? a & b
             : opcode == Opcode::Or  ? a | b
             : opcode == Opcode::Xor ? a ^ b
             : opcode == Opcode::Min ? std::min(a, b)
             : opcode == Opcode::Max ? std::max(a, b)
                                     : compare(opcode, a, b);
    return false;
  }
}

/// Returns whether the exact result fits `dtype`.
template <typename T>
bool runInteger(const Header::Step &step, uint64_t a, uint64_t b, uint64_t &result) {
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
  if (opcode >= Opcode::Eq)
    return compare(opcode, read(a), read(b));
  return std::bit_cast<Bits>(computeFloat(opcode, read(a), read(b), read(c)));
}

bool isLaunchable(const Grid &grid) {
  if (grid[0] < 0 || grid[1] < 0 || grid[2] < 0)
    return false;
  int64_t programs = 0;
  return llvm::is_contained(grid, 0) ||
         (!llvm::MulOverflow(grid[0], grid[1], programs) &&
          !llvm::MulOverflow(programs, grid[2], programs) && programs < kProgramLimit);
}

std::string spellRegister(uint64_t bits, DType dtype) {
  if (dtype == DType::Bool)
    return bits ? "True" : "False";
  if (!support::isFloat(dtype))
    return support::isSigned(dtype) ? std::to_string(static_cast<int64_t>(bits))
                                    : std::to_string(bits);
  std::array<char, 32> text;
  llvm::APFloat number = floatOf(bits, dtype);
  return {text.data(), dtype == DType::F64
                           ? std::to_chars(text.begin(), text.end(), number.convertToDouble()).ptr
                           : std::to_chars(text.begin(), text.end(), number.convertToFloat()).ptr};
}

LLVM_ATTRIBUTE_NOINLINE llvm::Error fail(const Header &header, size_t step,
                                         const uint64_t *registers) {
  std::string text;
  for (const Header::Failure &failure : header.failures) {
    if (failure.step != step)
      continue;
    text = failure.place + ": " + failure.message;
    const char *separator = ", with ";
    for (const Header::Witness &witness : failure.witnesses)
      text += std::exchange(separator, ", ") + witness.name + " = " +
              spellRegister(registers[witness.step], witness.dtype);
  }
  return llvm::createStringError(text);
}

} // namespace

llvm::Expected<Grid> Header::evaluate(llvm::ArrayRef<uint64_t> arguments) const {
  std::array<uint64_t, kMaxSteps> registers;
  registers[0] = true;
  for (size_t i = 1;; ++i) {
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
        return fail(*this, i, registers.data());
      break;
    case Opcode::Grid:
      if (Grid grid = std::bit_cast<Grid>(std::array{a, b, c}); isLaunchable(grid))
        return grid;
      return fail(*this, i, registers.data());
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
      else if (bool fits = support::isSigned(step.dtype) ? runInteger<int64_t>(step, a, b, result)
                                                         : runInteger<uint64_t>(step, a, b, result);
               !fits && c)
        return fail(*this, i, registers.data());
    }
  }
}

} // namespace kiln::frontend
