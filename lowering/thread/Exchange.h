// Moves elements between threads.
#pragma once

#include "lowering/thread/ThreadBuilder.h"

namespace kiln::lowering {

/// The one conversion between layouts, by the route that `routeBetween` picks. The place that
/// `wanted` maps to index `i` gets element `i ^ offset`.
Fragment exchange(ThreadBuilder &builder, const Fragment &held, const Layout &wanted,
                  unsigned offset = 0);

/// `exchange`, through shared memory. The caller has put a barrier after that memory's last use.
Fragment exchangeThroughSharedMemory(ThreadBuilder &builder, const Fragment &held,
                                     const Layout &wanted, unsigned offset);

/// Reads the elements of one tile at flat `ui32` indices that are known only at run time, through
/// shared memory. An index past the tile's end gives zero.
Values gatherElements(ThreadBuilder &builder, const Fragment &held, const Values &indices);

} // namespace kiln::lowering
