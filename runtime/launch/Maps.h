// The tensor maps that a launch passes to code which uses the TMA.
#pragma once

#include "runtime/launch/Plan.h"

namespace kiln::runtime {

using BoundMaps = llvm::SmallVector<support::BoundMap, support::kUsualMaps>;

/// Binds each map of the plan's code to the call's tensor. Gives the first tensor that the TMA
/// cannot take, or null if it can take them all.
const Plan::Tensor *bindMaps(const Plan &plan, const RawCall &call, BoundMaps &maps);

} // namespace kiln::runtime
