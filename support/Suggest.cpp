#include "support/Suggest.h"

#include <algorithm>

namespace kiln::support {

std::string suggest(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> candidates) {
  constexpr size_t kLongestName = 60; // The distance takes time in the product of two lengths.
  if (name.size() > kLongestName)
    return "";
  llvm::StringRef nearest;
  unsigned least = (name.size() + 1) / 3 + 1;
  for (llvm::StringRef candidate : candidates) {
    unsigned distance = name.edit_distance_insensitive(candidate, true, least);
    // Two letters that changed places are one slip, not two.
    if (distance == 2 && std::ranges::is_permutation(name, candidate))
      distance = 1;
    if (distance < least && candidate != name) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : "; did you mean '" + nearest.str() + "'?";
}

} // namespace kiln::support
