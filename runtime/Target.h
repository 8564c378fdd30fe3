// What a device's code is compiled for.
#pragma once

#include "support/Target.h"

#include <kiln/kiln_c.h>

namespace kiln::runtime {

using support::Target;

/// For a GPU, the latest machine whose PTX it can run.
llvm::Expected<Target> targetOf(kiln_device device);

} // namespace kiln::runtime
