// The steps of a `Header`. An operation of the dialect has the name here that it has there.
#pragma once

#include "kernels_dsl/frontend/Header.h"

#include <optional>

namespace kiln::frontend {

/// A register holds a float's bits, or an integer extended as its type says. Step 0 is `True`.
enum class Header::Opcode : uint8_t {
  Constant, ///< `immediate`
  Argument, ///< The one that `immediate` numbers.
  Require,
  Grid, ///< The last step.
  Select,
  Cast,    ///< To the dtype `immediate`.
  Bitcast, ///< Likewise.
  Fma,
  // Of integers, these fail on overflow, unless a third operand says that their path is not taken.
  Neg,
  Abs,
  Add,
  Sub,
  Mul,
  FloorDiv,
  Shl,
  // The rest cannot fail.
  Mod,
  Shr,
  MulHi,
  Not,
  And,
  Or,
  Xor,
  Popcount,
  Clz,
  Min,
  Max,
  Div,
  CopySign,
  Floor,
  Ceil,
  Trunc,
  RoundEven,
  RoundAway,
  Sqrt,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
};

llvm::StringRef nameOf(Header::Opcode opcode);
std::optional<Header::Opcode> parseOpcode(llvm::StringRef name);

inline bool mayOverflow(const Header::Step &step) {
  return support::isInteger(step.dtype) && step.opcode >= Header::Opcode::Neg &&
         step.opcode <= Header::Opcode::Shl;
}

} // namespace kiln::frontend
