// The choices that turn a kernel's source into one program. Needs no MLIR.
#pragma once

#include "kernels_dsl/frontend/Signature.h"

#include <map>
#include <set>
#include <string>

namespace kiln::frontend {

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

/// The values of extent names.
using Extents = ByName<int64_t>;

/// Ordered throughout, so that equal choices make equal cache keys.
struct Specialization {
  /// Type parameters. A name may also be a file-level `const` of the kernel's own file.
  ByName<support::DType> types;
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
  bool operator==(const Specialization &) const = default;
};

} // namespace kiln::frontend
