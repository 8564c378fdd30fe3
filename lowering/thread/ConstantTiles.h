// Tiles whose elements are all known when compiling.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// Each thread selects its own elements, by the bits of its number.
void lowerTable(Distributor &thread, ir::TableOp op);

/// Lowers a comparison of constants and positions, such as `(arange(64) & 4) == 0`, and says
/// whether it was one. A register on which all threads agree becomes a constant, so a `where` on it
/// costs nothing. Registers with the same outcome in each thread share one test.
bool lowerConstantCompare(Distributor &thread, ir::CompareOp op);

} // namespace kiln::lowering
