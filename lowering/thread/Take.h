// A `take` that stays within each warp: shuffles between lanes, and selects among registers.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// Its layouts have a `TakePattern::planWithinWarps`.
void lowerTake(Distributor &thread, ir::TakeOp op);

} // namespace kiln::lowering
