// Checks that a launch's device can reach its tensors, and finds the context to launch in.
#pragma once

#include "runtime/launch/Plan.h"

namespace kiln::runtime {

/// For a launch on a GPU, keeps the tensors' context current while it lives.
class Placement {
public:
  llvm::Error enter(const Plan &plan, const RawCall &call, void *stream);

private:
  std::optional<cuda::ContextScope> scope;
};

} // namespace kiln::runtime
