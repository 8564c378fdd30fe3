// Describes compiled code: how to launch it, and why it is fast or slow.
#pragma once

#include "runtime/Compiler.h"
#include "runtime/Target.h"
#include "runtime/device/cuda/Assemble.h"

namespace kiln::runtime {

/// A PTX comment with all that a launch through the Driver API alone needs.
std::string launchComment(const Request &request, const Compiled &compiled);

/// The JSON of `KILN_EMIT_REPORT`.
std::string report(const Request &request, const Target &target, const Compiled &compiled,
                   const std::optional<cuda::Cubin> &cubin);

} // namespace kiln::runtime
