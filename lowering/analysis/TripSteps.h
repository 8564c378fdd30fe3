// How many iterations a kernel's spread loops make, as steps that the host can take at each launch.
#pragma once

#include "dialect/Ops.h"
#include "support/Steps.h"

namespace kiln::lowering {

/// Gives `ShapeChooser::trips`, on the arguments that the kernel still has. A count that only a
/// program knows is taken to fill every way, and a branch that only a program can decide is taken
/// to run.
std::vector<support::Step> findTripSteps(ir::KernelOp kernel);

} // namespace kiln::lowering
