// Moves elements between the registers and lanes of one warp.
#pragma once

#include "lowering/thread/ThreadBuilder.h"

namespace kiln::lowering {

/// The place that `wanted` maps to index `i` gets element `i ^ offset`. The route between the two
/// layouts is not through shared memory.
Fragment exchange(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                  IndexBits offset);

} // namespace kiln::lowering
