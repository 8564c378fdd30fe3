// The sizes and defaults of a signature, lowered to steps for one choice of types and constants.
#pragma once

#include "support/Specialization.h"
#include "support/Steps.h"

#include <string>
#include <vector>

namespace kiln::support {

/// A formula is written in Python's arithmetic on unbounded integers, and its steps work in 64
/// bits. Wherever the two would part, and wherever the formula is at fault, a step fails. So the
/// steps give the formula's exact value, or none.
struct LoweredFormula {
  /// The extents and `const` parameters that it reads, which `Opcode::Argument` numbers.
  std::vector<std::string> names;
  /// There are none if the formula is beyond steps.
  std::vector<Step> steps;
  uint16_t result = 0;

  /// Of one that has steps.
  DType dtype() const { return steps[result].resultType(); }
  /// The bits of the result, as a register holds them. None if a name has no value or a step fails.
  std::optional<uint64_t> evaluate(const Specialization &specialization,
                                   const Extents &extents) const;
  /// The same, given the bits of each of `names`. It never allocates.
  std::optional<uint64_t> evaluate(llvm::ArrayRef<uint64_t> arguments) const;
};

struct Formulas {
  struct OfParameter {
    /// Each is an `i64`, in the range of an extent.
    std::vector<LoweredFormula> shape;
    /// In the type of its scalar or its constant. A constant that was given has one too.
    LoweredFormula defaultValue;
  };

  /// The caller's choices, checked and converted, and with every type parameter. It lacks only the
  /// `const` parameters that are left to their defaults.
  Specialization chosen;
  /// One for each parameter. Those of an absent one have no steps.
  std::vector<OfParameter> parameters;
};

} // namespace kiln::support
