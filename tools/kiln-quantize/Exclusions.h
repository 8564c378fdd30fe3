// The lists that tell a loader which modules to build unquantised.
//
// A loader builds every other Linear packed, so a list must also cover modules that the checkpoint
// does not name: a tied head has no tensor, and loaders rename modules, such as `visual` to
// `model.visual`. So beside each kept module's own name, a list has patterns for whole subtrees.
// No entry matches a module that is quantised.
#pragma once

#include "tools/kiln-quantize/Plan.h"

namespace kiln::quantize {

/// Model Optimizer's `exclude_modules`: names and shell wildcards.
std::vector<std::string> listExcludedModules(const Plan &plan);

/// compressed-tensors' `ignore`: names, and Python's regular expressions after "re:".
std::vector<std::string> listIgnoredModules(const Plan &plan);

} // namespace kiln::quantize
