// Stores to and loads from buffers that have a layout, as the instructions of one thread.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// Where an allocated buffer starts, in bytes.
inline unsigned startOf(mlir::Value buffer) {
  return *buffer.getDefiningOp<ir::SharedAllocOp>().getOffset();
}

/// For a buffer that leaves out no index bit.
void writeWholeTile(Distributor &thread, mlir::TypedValue<ir::SharedType> buffer, mlir::Value tile,
                    mlir::Value predicate);
void readWholeTile(Distributor &thread, mlir::TypedValue<ir::SharedType> buffer,
                   mlir::Value result);

void lowerSharedStore(Distributor &thread, ir::SharedStoreOp op);
void lowerSharedLoad(Distributor &thread, ir::SharedLoadOp op);
void lowerSharedTake(Distributor &thread, ir::SharedTakeOp op);

} // namespace kiln::lowering
