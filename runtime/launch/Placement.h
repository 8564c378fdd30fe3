// Checks that a launch's device can reach its tensors, and finds the context to launch in.
#pragma once

#include "runtime/launch/Plan.h"

namespace kiln::runtime {

/// For a launch on a GPU, keeps its context current while it lives. That is the stream's. For a
/// default stream, it is the current one if that is on the tensors' GPU and can reach them, else
/// the one that owns them, else the GPU's primary one.
class Placement {
public:
  llvm::Error enter(const Plan &plan, const RawCall &call, void *stream);

private:
  std::optional<cuda::ContextScope> scope;
};

} // namespace kiln::runtime
