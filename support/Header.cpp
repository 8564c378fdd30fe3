#include "support/Header.h"

#include "support/Casts.h"

#include <bit>
#include <charconv>
#include <utility>

namespace kiln::support {
namespace {

std::string spellRegister(uint64_t bits, DType dtype) {
  if (dtype == DType::Bool)
    return bits ? "True" : "False";
  if (!isFloat(dtype))
    return isSigned(dtype) ? std::to_string(static_cast<int64_t>(bits)) : std::to_string(bits);
  std::array<char, 32> text;
  llvm::APFloat number = floatOf(bits, dtype);
  return {text.data(), dtype == DType::F64
                           ? std::to_chars(text.begin(), text.end(), number.convertToDouble()).ptr
                           : std::to_chars(text.begin(), text.end(), number.convertToFloat()).ptr};
}

LLVM_ATTRIBUTE_NOINLINE llvm::Error fail(const Header &header, size_t step,
                                         const Registers &registers) {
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
  Registers registers;
  if (const size_t failed = runSteps(steps, arguments, registers); failed != steps.size())
    return fail(*this, failed, registers);
  const auto [x, y, z] = steps.back().operands;
  return std::bit_cast<Grid>(std::array{registers[x], registers[y], registers[z]});
}

} // namespace kiln::support
