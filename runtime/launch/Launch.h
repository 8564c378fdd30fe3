// From a call to a running kernel.
#pragma once

#include "runtime/launch/Plan.h"

namespace kiln::runtime {

enum class Checks : uint8_t { Off, On };

/// Checks all that a launch checks, and asks the source for the code. `stream` is where it will
/// run.
llvm::Expected<Plan> makePlan(const Call &call, void *stream, Checks checks = Checks::Off);

/// Launches a call that has the plan's exact shape. It allocates only to report an error.
llvm::Error run(const Plan &plan, const RawCall &call, void *stream);

llvm::Error launch(const RawCall &call, void *stream);

/// Gives the warnings.
llvm::Expected<std::vector<std::string>> launchChecked(const Call &call);

} // namespace kiln::runtime
