// The choices that turn a kernel's source into one program.
#pragma once

#include "support/Arguments.h"
#include "support/Signature.h"

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

namespace kiln::support {

/// The value of a `const`.
using Constant = std::variant<bool, int64_t, double>;

/// `bool`, `i64` or `f64`.
DType typeOf(const Constant &constant);
uint64_t bitsOf(const Constant &constant);
/// The inverse of those two.
Constant constantOf(DType dtype, uint64_t bits);
/// Unlike `==`, this tells 0.0 from -0.0, and takes NaN for itself.
bool isSame(const Constant &a, const Constant &b);
/// The same value as a `dtype`. An integer may stand for a float, and 0 or 1 for a `bool`.
std::optional<Constant> conformed(const Constant &constant, DType dtype);

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

/// The values of extent names.
using Extents = ByName<int64_t>;

/// Ordered throughout, so that equal choices make equal cache keys.
struct Specialization {
  /// Type parameters. A name may also be a file-level `const` of the kernel's own file.
  ByName<DType> types;
  /// `const` parameters, and replacements for file-level `const`s of the kernel's own file.
  ByName<Constant> constants;
  /// The optional parameters that are given. An extent name that only absent tensors mention is
  /// absent too, unless it is listed here because the caller gave its value.
  std::set<std::string, std::less<>> present;
  /// Whether to keep run-time `assert`s and all else that `--check` needs.
  bool check = false;

  bool has(const Parameter &parameter) const {
    return !parameter.optional || present.contains(parameter.name);
  }
  /// The type of a tensor's elements or of a scalar.
  DType dtypeOf(const Parameter &parameter) const {
    return parameter.dtype ? *parameter.dtype : types.at(parameter.typeParameter);
  }
  /// Constants are compared by `isSame`.
  bool operator==(const Specialization &other) const;
};

/// What the compiled code takes, which is also what its `Header` reads.
std::vector<Argument> argumentsOf(const Signature &signature, const Specialization &specialization);

} // namespace kiln::support
