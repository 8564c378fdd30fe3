// The arithmetic of untyped constants (Fold.h), as steps on values that only a launch will know.
// Where that arithmetic would report a fault or pass 64 bits, a step fails.
#pragma once

#include "kernels_dsl/frontend/syntax/Ast.h"
#include "support/Steps.h"

#include "llvm/Support/Error.h"

#include <vector>

namespace kiln::frontend {

/// The result of a step. Until it is adopted, it is a `bool`, an `i64` or an `f64`.
struct Register {
  uint16_t step = 0;
  support::DType dtype = support::DType::Bool;

  bool operator==(const Register &) const = default;
};

/// The error for what steps cannot express. No user sees it.
llvm::Error beyondSteps();

class FormulaBuilder {
public:
  using Result = llvm::Expected<Register>;

  Register argument(unsigned index, support::DType dtype);
  Register constant(support::DType dtype, const llvm::APInt &bits);

  Result unary(ast::Operator op, Register value);
  /// Any arithmetic or bitwise operator, or one of the six comparisons.
  Result binary(ast::Operator op, Register a, Register b);
  Result select(Register condition, Register ifTrue, Register ifFalse);
  /// A built-in function, with its arguments in order.
  Result call(llvm::StringRef builtin, llvm::ArrayRef<Register> arguments);

  // These three take `bool`s.
  Register both(Register a, Register b);
  Register either(Register a, Register b);
  Register opposite(Register truth);
  /// Fails if `path` holds and `condition` does not.
  void require(Register condition);

  /// The value in `dtype`, if it takes that type with no cast.
  Result adopt(Register value, support::DType dtype);
  Result toExtent(Register value);

  bool isTooLong() const { return steps.size() > support::kMaxSteps; }
  std::vector<support::Step> takeSteps() && { return std::move(steps); }

  /// Whether the steps that are being added lie on the side of each branch that is taken.
  Register path;

private:
  Register emit(support::Opcode opcode, Register a, Register b = {});
  Register integer(int64_t value);
  Register real(double value);
  Register cast(Register value, support::DType dtype);
  std::optional<int64_t> knownInteger(Register value) const;

  Register toInteger(Register value);
  /// A step fails unless the conversion is exact.
  Register toExactReal(Register value);
  void requireWithin(Register value, int64_t least, int64_t most);
  void requireNonZero(Register value);

  Register compare(support::Opcode opcode, Register a, Register b);
  Result onIntegers(support::Opcode opcode, Register a, Register b);
  Result onReals(support::Opcode opcode, Register a, Register b);
  Result extreme(support::Opcode opcode, Register a, Register b);
  Register nextPowerOfTwo(Register value);

  std::vector<support::Step> steps{support::kFirstStep};
};

} // namespace kiln::frontend
