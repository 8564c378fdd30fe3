// Finds the fastest schedule for a call's shape class.
#pragma once

#include "runtime/jit/JitSource.h"
#include "runtime/launch/Call.h"

namespace kiln::runtime {

/// Does the work of `kiln_tune`. The winner's code takes the default's place in the cache, so a
/// later launch finds it at no cost.
llvm::Expected<std::string> tune(const JitSource &source, const Call &call);

} // namespace kiln::runtime
