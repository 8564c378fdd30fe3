// What a device's code is compiled for.
#pragma once

#include "support/Target.h"

#include <kiln/kiln_c.h>

namespace kiln::runtime {

/// For a GPU, the latest machine whose PTX it can run, with the GPU's own SMs and shared memory.
llvm::Expected<support::Target> targetOf(kiln_device device);

} // namespace kiln::runtime
