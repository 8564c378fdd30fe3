// Reductions and scans, one index bit at a time.
#pragma once

#include "lowering/thread/ThreadBuilder.h"

namespace kiln::lowering {

/// Builds an operation's combiner on two tuples of scalars.
using Combiner = llvm::function_ref<Values(const Values &lower, const Values &higher)>;

/// The result's registers are in the order of its type's layout.
Fragment lowerReduce(ThreadBuilder &builder, ir::ReduceOp op, Fragment input, Combiner combine);

Fragment lowerScan(ThreadBuilder &builder, ir::ScanOp op, const Fragment &input, Combiner combine);

} // namespace kiln::lowering
