// Orders a thread's arithmetic so that few values are alive at once.
#pragma once

#include "dialect/Ops.h"

namespace kiln::lowering {

/// Distribution finishes one operation for every register before it starts the next, which keeps
/// whole tiles of temporaries alive. This takes each element as far as it can go instead. It moves
/// no effect, and it drops what no effect needs, such as most registers of an index tile.
void orderForRegisters(ir::KernelOp kernel);

} // namespace kiln::lowering
