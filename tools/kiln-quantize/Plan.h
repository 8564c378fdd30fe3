// Decides which weights are quantised, which share a global scale, and why the others are kept.
#pragma once

#include "tools/kiln-quantize/Roles.h"

#include <optional>
#include <vector>

namespace kiln::quantize {

struct Request {
  std::optional<std::vector<std::string>> keep; ///< `--keep`, if it is given.
  std::vector<std::string> linear;              ///< `--linear`.
  bool mustLoad = false;                        ///< The output is a folder for engines.
  std::string modelType;
  bool hasOwnHead = false;
};

/// What the user is told of some tensors.
struct Remark {
  bool isWarning = false;
  StringRef text;

  bool operator<(const Remark &other) const {
    return std::tie(isWarning, text) < std::tie(other.isWarning, other.text);
  }
};

struct Plan {
  /// Each weight to quantise, with the module that an engine makes of it. All the weights of one
  /// such module have one global scale.
  std::map<std::string, std::string> quantized;
  /// The other tensors of rank 2 or more.
  std::map<std::string, Role> kept;
  std::map<Remark, std::vector<std::string>> remarks;
};

/// Throws `std::runtime_error` if a Linear is quantised already.
Plan makePlan(const StoredTypes &tensors, const Request &request);

} // namespace kiln::quantize
