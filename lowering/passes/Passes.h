// The passes on tiles. Each is one function, in a file of the same name; PassTable.cpp orders them.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Options.h"

namespace kiln::lowering {

struct Report;

/// Compiles in what is known of the arguments, and removes those that will not be passed.
void applyAssumptions(ir::KernelOp kernel, const Options &options);

/// Removes each `require`, which the host checks, keeping what it says about divisibility. Removes
/// each `assert` too, unless the kernel is checked.
void dropChecks(ir::KernelOp kernel);

/// Replaces accesses that take turns along an axis, as `x[2 * i]` and `x[2 * i + 1]` do, with one
/// contiguous access. Their elements then part or meet in registers.
void joinInterleaved(ir::KernelOp kernel);

/// Gives accesses such as `x[i // N, i % N]` a twin that indexes the two axes as one, behind a
/// scalar test that the rows lie end to end. This undoes the division, as linearisation does.
void flattenAccesses(ir::KernelOp kernel);

/// Replaces loads that overlap along an axis, as a stencil's `x[i - 1]` and `x[i]` do, with one
/// load of each run and its halo. Their elements then part in registers.
void joinOverlapping(ir::KernelOp kernel);

/// Adds the tensor's bounds to the mask of each access. In a checked kernel, also asserts that an
/// index that comes from loaded data does not rely on them.
void maskAccesses(ir::KernelOp kernel);

/// Folds, removes dead and repeated code, and hoists what does not change out of loops.
void simplify(ir::KernelOp kernel);

/// Removes all that no store, atomic, print or check depends on. Everything is dead until shown to
/// be needed, so a running sum that only feeds its own next iteration goes too. A kernel can
/// therefore compute every statistic and pay only for those that it stores.
void eliminateDeadValues(ir::KernelOp kernel);

/// Turns each small branch of pure scalar code into selects, which is if-conversion.
void speculateBranches(ir::KernelOp kernel);

/// Replaces each comparison whose outcome is known with that outcome, which removes masks.
void proveMasks(ir::KernelOp kernel);

/// Delays a store until the next one to its tensor, where nothing between could tell. They then
/// share a test for full tiles, and may be merged.
void gatherStores(ir::KernelOp kernel, const Options &options);

/// Peels tails: gives masked code a twin with no masks, behind one scalar test that its tiles are
/// full. Only the stretches that use masks are doubled; the arithmetic between them stays shared.
void splitTails(ir::KernelOp kernel);

/// Replaces narrow stores that together fill a range of memory with a `kiln.merged_store`.
void mergeStores(ir::KernelOp kernel, const Options &options);

/// Moves the work on loaded scalars below the split tails that load tiles and do not need it. The
/// scalars and the tiles are then in flight together.
void deferScalars(ir::KernelOp kernel);

/// Gives every tile a layout, converting where it must.
mlir::LogicalResult chooseLayouts(ir::KernelOp kernel, const Options &options);

/// Spells out reductions and scans step by step, and all that passes between warps as stores to and
/// loads from buffers in shared memory. It places no barrier.
void expandExchanges(ir::KernelOp kernel, const Options &options);

/// Gives each buffer an offset, apart from those that are live at the same time. Fails if they do
/// not fit the machine.
mlir::LogicalResult allocateShared(ir::KernelOp kernel, const Options &options, Report &report);

/// Puts a barrier between any two effects, on a tensor or on bytes of shared memory, that threads
/// could reorder. No other pass makes a barrier. Triton calls this membar.
mlir::LogicalResult placeBarriers(ir::KernelOp kernel);

} // namespace kiln::lowering
