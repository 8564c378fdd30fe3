// What compiled code assumes of one of its arguments, and the test of it.
#pragma once

#include "support/Specialization.h"

#include "llvm/ADT/ArrayRef.h"

#include <string>

namespace kiln::runtime {

struct Guard {
  support::Argument argument;
  support::Assumption assumption;

  /// For a stride, `shape` is that of its tensor. It never allocates.
  bool holds(int64_t value, llvm::ArrayRef<int64_t> shape = {}) const;
  /// Whether it only says that a stride or an extent is any number.
  bool isVacuous() const;

  bool operator==(const Guard &) const = default;
};

/// Such as "x.stride(0)".
std::string describe(const support::Argument &argument);
/// Such as "V is a multiple of 16".
std::string describe(const Guard &guard);

/// Whether `wanted` holds of every value of which `known` does.
bool implies(support::Assumption known, support::Assumption wanted);

/// The same guards, but with these extents compiled in.
std::vector<Guard> withExtents(std::vector<Guard> guards, const support::Extents &extents);

} // namespace kiln::runtime
