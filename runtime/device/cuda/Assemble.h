// From PTX to a cubin, through the driver or `ptxas`.
#pragma once

#include "runtime/device/cuda/Driver.h"

#include <optional>

namespace kiln::runtime::cuda {

struct Cubin {
  std::string bytes;
  std::string assembler; ///< "driver" or "ptxas".
  std::optional<unsigned> registers;
  std::optional<unsigned> spillBytes; ///< Stored by each thread.
};

/// For the GPU of the current context, or else for `capability`.
llvm::Expected<Cubin> assembleWithDriver(const Driver &driver, const std::string &ptx,
                                         std::optional<unsigned> capability = std::nullopt);

/// With the driver if there is one that knows `capability`, else with `ptxas`.
llvm::Expected<Cubin> assemble(const std::string &ptx, unsigned capability);

} // namespace kiln::runtime::cuda
