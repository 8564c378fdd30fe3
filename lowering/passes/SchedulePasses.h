// The passes that carry out a schedule, or choose what it leaves open. A schedule is a request, so
// each does as much of it as it can.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Options.h"

namespace kiln::lowering {

struct Report;

/// Makes `pack` short programs share each tile, as one program. It leaves a kernel alone if its
/// programs cannot run in lock step.
void packPrograms(ir::KernelOp kernel, const Options &options);

/// Starts each iteration of an innermost loop with its loads. They are then in flight together,
/// share one test for full tiles, and can be prefetched.
void gatherLoads(ir::KernelOp kernel);

/// Where a program's last loop reads again what an earlier one did, gives those loads and the
/// loop's stores the hint `stream`.
void streamLastReads(ir::KernelOp kernel);

/// Sets the kernel's warps, and may limit each thread's registers.
void chooseWarps(ir::KernelOp kernel, const Options &options);

/// Where a long tile is padded past an extent, gives the kernel a version for each of a few ranges
/// of that extent, in which the masks of whole registers are known.
void skipPadding(ir::KernelOp kernel);

/// Makes each innermost loop that loads tiles do `unroll` iterations at a time, unless it is long.
void unrollLoops(ir::KernelOp kernel, const Options &options, Report &report);

/// Makes each innermost loop start its loads `stages - 1` iterations before it works on them, which
/// is software pipelining.
void prefetchLoads(ir::KernelOp kernel, const Options &options, Report &report);

} // namespace kiln::lowering
