// What compiled code takes at launch, and what it may assume of those values.
#pragma once

#include "support/DType.h"
#include "support/Limits.h"

#include <string>

namespace kiln::support {

/// One value passed to compiled code. A kernel takes, for each parameter that is present, in
/// order: a scalar's value, or a tensor's address and then its strides. Its extent names follow.
struct Argument {
  enum class Role : uint8_t {
    Address, ///< Of a tensor's first element.
    Stride,  ///< In elements; it may be zero or negative.
    Extent,
    Scalar,
  };

  Role role = Role::Scalar;
  std::string name;         ///< Of the parameter or the extent.
  unsigned axis = 0;        ///< Of a stride.
  DType dtype = DType::I64; ///< Anything else only for a scalar.

  bool operator==(const Argument &) const = default;
};

/// A fact about one `Argument`. Code compiled with it is right only where it holds.
struct Assumption {
  enum class Kind : uint8_t {
    MultipleOf, ///< `value` is a power of two; 1 says nothing.
    Equals,     ///< The argument is compiled in, and not passed.
    Contiguous, ///< A stride is the product of the later extents, and is not passed.
  };

  Kind kind = Kind::MultipleOf;
  int64_t value = 1;

  bool isPassed() const { return kind == Kind::MultipleOf; }
  bool operator==(const Assumption &) const = default;
};

} // namespace kiln::support
