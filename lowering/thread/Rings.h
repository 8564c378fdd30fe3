// Rings and the copies that fill them, as the instructions of one thread.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

enum class RingStage : uint8_t { Filling, Taken };

/// Where a team's buffer starts in the block's shared memory; for one in a ring, that stage's copy.
mlir::Value startOfStage(Distributor &thread, mlir::Value buffer, RingStage stage);

void lowerRingOpen(Distributor &thread, ir::RingOpenOp op);
void lowerRingClaim(Distributor &thread, ir::RingClaimOp op);
void lowerRingSend(Distributor &thread, ir::RingSendOp op);
void lowerRingTake(Distributor &thread, ir::RingTakeOp op);
void lowerRingFree(Distributor &thread, ir::RingFreeOp op);

/// The gate that counts the bytes of the stage being filled.
mlir::Value gateOfFilling(Distributor &thread, mlir::Value ring);
/// Builds `issue` for the one warp that starts a block's boxes.
void inFirstWarp(Distributor &thread, llvm::function_ref<void()> issue);

// In Copies.cpp.
void lowerFetch(Distributor &thread, ir::FetchOp op);
void lowerFetchBox(Distributor &thread, ir::FetchBoxOp op);
void lowerStoreBox(Distributor &thread, ir::StoreBoxOp op);

} // namespace kiln::lowering
