// The steps of reductions and scans, as the code of one thread.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

void lowerSplit(Distributor &thread, ir::SplitOp op);
void lowerJoin(Distributor &thread, ir::JoinOp op);
void lowerCombine(Distributor &thread, ir::CombineOp op);

} // namespace kiln::lowering
