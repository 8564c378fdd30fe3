// Stores to and loads from buffers that have a layout, as the instructions of one thread.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// Where an allocated buffer starts, in bytes.
inline unsigned startOf(mlir::Value buffer) {
  return *buffer.getDefiningOp<ir::SharedAllocOp>().getOffset();
}

void lowerSharedStore(Distributor &thread, ir::SharedStoreOp op);
void lowerSharedLoad(Distributor &thread, ir::SharedLoadOp op);
void lowerSharedTake(Distributor &thread, ir::SharedTakeOp op);

} // namespace kiln::lowering
