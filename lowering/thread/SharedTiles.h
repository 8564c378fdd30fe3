// Stores to and loads from buffers that have a layout, as the instructions of one thread.
#pragma once

#include "lowering/layout/SharedLayout.h"
#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// Where an allocated buffer starts, in bytes.
inline unsigned startOf(mlir::Value buffer) {
  return *buffer.getDefiningOp<ir::SharedAllocOp>().getOffset();
}

/// The part of a tile that a buffer holds.
struct BufferPart {
  unsigned start; ///< In bytes.
  SharedLayout layout;
  IndexBits unstoredValue; ///< What its elements' indices have on the unstored bits.
};

using MoveRun = llvm::function_ref<void(llvm::ArrayRef<RegisterBits> run, mlir::Value offset,
                                        mlir::Value predicate)>;

/// Calls `move` for each instruction that a thread of `layout` needs for its elements of `part`.
void forEachRun(ThreadBuilder &builder, const Layout &layout, const BufferPart &part,
                mlir::Value predicate, MoveRun move);

/// For a buffer that leaves out no index bit.
void writeWholeTile(Distributor &thread, mlir::TypedValue<ir::SharedType> buffer, mlir::Value tile,
                    mlir::Value predicate);
void readWholeTile(Distributor &thread, mlir::TypedValue<ir::SharedType> buffer,
                   mlir::Value result);

void lowerSharedStore(Distributor &thread, ir::SharedStoreOp op);
void lowerSharedLoad(Distributor &thread, ir::SharedLoadOp op);
void lowerSharedTake(Distributor &thread, ir::SharedTakeOp op);

} // namespace kiln::lowering
