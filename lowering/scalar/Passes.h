// The passes on the per-thread program. Each is one function, in a file of the same name, and
// trades some operations for those of dialect/ScalarOps.td. None changes a result's bits, a NaN's
// pattern aside, and each takes linear time. They ask what the machine has, never which back end
// follows, so the CPU runs what they make.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Options.h"

namespace kiln::lowering {

/// Removes each access whose predicate is false, with the work that only fed it. What is computed
/// from the padding that such loads give is computed once.
void dropMasked(ir::KernelOp kernel);

/// Makes one `kiln.divide_all` of nearby `f32` divisions by the same value.
void shareDivisions(ir::KernelOp kernel);

/// Takes the minimum or maximum of widened `f16` and `bf16` values two at a time, in the words that
/// they came in (as `half2` does in CUDA). So too the test of a `kiln.divide_all`'s numerators.
void pairHalves(ir::KernelOp kernel, const Options &options);

/// Drops a `trunc` before a cast to an integer, which truncates by itself, and with it the second
/// half of a `round_away`.
void skipTruncations(ir::KernelOp kernel);

/// Makes one `kiln.round_to_f4` of a cast from `f32` to `f4e2m1` and the cast back.
void fuseRoundTrips(ir::KernelOp kernel);

/// Makes one `kiln.fma` by 1 or -1 of a choice between `a + b` and `a - b`. In a butterfly, all of
/// a thread's elements share that sign.
void fuseButterflies(ir::KernelOp kernel);

/// Makes one `kiln.cast_pack` of a `kiln.pack` of casts from `f32`, where the machine converts
/// several at a time.
void packCasts(ir::KernelOp kernel, const Options &options);

} // namespace kiln::lowering
