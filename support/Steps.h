// Straight-line scalar programs that the host interprets: a kernel's header, and the formulas of
// its signature. They compute what the language computes, except that integers never wrap.
#pragma once

#include "support/DType.h"

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <optional>

namespace kiln::support {

enum class Opcode : uint8_t {
#define KILN_OPCODE(enumerator, ...) enumerator,
#include "support/Opcodes.def"
};

struct OpcodeTraits {
  Opcode opcode;
  llvm::StringLiteral name;
  unsigned operands;
  llvm::StringLiteral infix;    ///< Such as "+", or empty.
  llvm::StringLiteral overflow; ///< Such as "a + b". Empty if no integer can overflow.
};

const OpcodeTraits &traitsOf(Opcode opcode);
std::optional<Opcode> parseOpcode(llvm::StringRef name);

/// Step `i` writes register `i`, and reads the registers of earlier steps. A register holds a
/// float's bits, or an integer extended as its type says.
struct Step {
  Opcode opcode{};
  DType dtype = DType::I64; ///< Of the operands; of a choice, not its condition's.
  std::array<uint16_t, 3> operands{};
  uint64_t immediate = 0;

  /// Both sides of a branch are computed. So such a step fails only if its third operand, which
  /// says whether its side is taken, is `True`.
  bool mayOverflow() const { return isInteger(dtype) && !traitsOf(opcode).overflow.empty(); }
  /// Whether `immediate` is the dtype of the result.
  bool isCast() const { return opcode == Opcode::Cast || opcode == Opcode::Bitcast; }
  DType resultType() const;

  bool operator==(const Step &) const = default;
};

/// Every program opens with this, so an operand that is left at 0 reads `True`.
inline constexpr Step kFirstStep{Opcode::Constant, DType::Bool, {}, 1};
inline constexpr size_t kMaxSteps = 1024;

using Registers = std::array<uint64_t, kMaxSteps>;

/// Gives the index of the first step that fails, or else `steps.size()`. An argument's bits are
/// the low ones. It never allocates.
size_t runSteps(llvm::ArrayRef<Step> steps, llvm::ArrayRef<uint64_t> arguments,
                Registers &registers);

/// Whether `runSteps` is safe on steps that came from outside, given this many arguments.
bool areWellFormed(llvm::ArrayRef<Step> steps, size_t argumentCount);

} // namespace kiln::support
