// What a device's code is compiled for.
#pragma once

#include "support/Target.h"

#include <kiln/kiln_c.h>

namespace kiln::runtime {

/// The first driver to read PTX 8.1, which has sm_89's 8-bit floats, and long lists of parameters.
inline constexpr int kCudaWithPtx81 = 12010;

/// For a GPU, the latest machine whose PTX it can run and its driver can read, with the GPU's own
/// SMs and shared memory. `KILN_MACHINE` names another, for a GPU to run or the CPU to stand in
/// for.
llvm::Expected<support::Target> targetOf(kiln_device device);

/// Says why, unless Kiln can run on at least one GPU.
llvm::Error checkAnyGpuIsSupported();

} // namespace kiln::runtime
