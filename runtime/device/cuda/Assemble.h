// From PTX to a cubin, through the driver or `ptxas`.
#pragma once

#include "runtime/device/cuda/Driver.h"
#include "support/Machine.h"

#include <optional>

namespace kiln::runtime::cuda {

struct Cubin {
  std::string bytes;
  std::string assembler; ///< "driver" or "ptxas".
  std::optional<unsigned> registers;
  std::optional<unsigned> spillBytes; ///< Stored by each thread.
  std::optional<unsigned> stackBytes; ///< Of each thread, which hold what it spills.
};

/// For the GPU of the current context, or else for `isa`.
llvm::Expected<Cubin> assembleWithDriver(const Driver &driver, const std::string &ptx,
                                         std::optional<support::InstructionSet> isa = std::nullopt);

/// With the driver if there is one that knows `isa`, else with `ptxas`.
llvm::Expected<Cubin> assemble(const std::string &ptx, support::InstructionSet isa);

} // namespace kiln::runtime::cuda
