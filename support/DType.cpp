#include "support/DType.h"

namespace kiln::support {

std::optional<DType> parseDType(llvm::StringRef name) {
  for (DType dtype : kAllDTypes)
    if (nameOf(dtype) == name)
      return dtype;
  return std::nullopt;
}

} // namespace kiln::support
