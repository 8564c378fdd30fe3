// The schedule that a kernel gets where nobody names one. Memory is kept busy by enough bytes in
// flight on each SM, from blocks that take turns to load and to compute. So a thread holds many
// elements, a block has few warps, and an SM has room for several blocks.
//
// No choice here depends on the number of programs, so one compile serves every batch.
#pragma once

#include "lowering/analysis/Demands.h"

namespace kiln::lowering {

/// A thread's share of this many bytes.
int64_t registersFor(int64_t bytes, unsigned warps);
/// Those that a thread can have while `blocks` fit an SM.
int64_t registersAllowed(const support::Machine &machine, unsigned warps, unsigned blocks = 1);

/// The programs that should share each tile. `warps` is 0 if it is still open.
unsigned defaultPack(const Demands &program, unsigned warps);

unsigned defaultWarps(ir::KernelOp kernel, const Demands &program, const support::Machine &machine);

/// A limit on a thread's registers that keeps two blocks on an SM, where they might just not fit.
/// One warp that needs more than a shared block would leave it gets all that a thread can have.
std::optional<unsigned> registerLimit(const Demands &program, unsigned warps,
                                      const support::Machine &machine);

/// Whether a load's tile is so large that a later program's should be asked of L2 with it.
bool crowdsItsSm(ir::LoadOp load);
/// How much later that program is, or 0 if the kernel has no such load.
int64_t programsToLookAhead(ir::KernelOp kernel, const support::Machine &machine);

// These two are for a kernel whose warps are chosen. Loops prefetch where the registers allow it,
// and those that fetch little at a time are unrolled first.

unsigned defaultUnroll(ir::KernelOp kernel, const support::Machine &machine);
unsigned defaultStages(ir::KernelOp kernel, const support::Machine &machine);

} // namespace kiln::lowering
