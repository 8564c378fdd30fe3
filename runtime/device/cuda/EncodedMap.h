// A tensor map in the form that a GPU takes as a parameter.
#pragma once

#include "runtime/device/cuda/Driver.h"
#include "support/TensorMap.h"

namespace kiln::runtime::cuda {

/// `CUtensorMap`.
struct alignas(support::kMapAlignment) EncodedMap {
  llvm::Error encode(const Driver &driver, const support::BoundMap &map);

  std::array<std::byte, support::kMapBytes> bytes;
};

} // namespace kiln::runtime::cuda
