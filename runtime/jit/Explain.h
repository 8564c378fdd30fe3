// Describes compiled code: how to launch it, and why it is fast or slow.
#pragma once

#include "runtime/device/cuda/Assemble.h"
#include "runtime/jit/Compiler.h"

namespace kiln::runtime {

/// A PTX comment with all that a launch through the Driver API alone needs.
std::string launchComment(const Request &request, const Compiled &compiled);

/// The lines of that comment that say how to lay a grid on a GPU.
std::string describeLaunch(llvm::StringRef grid, const support::LaunchShape &shape);

/// The JSON of `KILN_EMIT_REPORT`.
std::string report(const Request &request, const Compiled &compiled,
                   const std::optional<cuda::Cubin> &cubin);

} // namespace kiln::runtime
