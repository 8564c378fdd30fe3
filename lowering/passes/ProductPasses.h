// The passes for kernels with matrix products, in their order. Each leaves other kernels alone.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Options.h"
#include "lowering/passes/Report.h"

namespace kiln::lowering {

/// Chooses the kernel's warps and each product's instruction, and turns each `kiln.dot` into a
/// `kiln.multiply` whose operands are stored to buffers. Refuses what does not fit the machine.
mlir::LogicalResult planProducts(ir::KernelOp kernel, const Options &options, Report &report);

/// Waits for each `wgmma` only where its result is first used, so that other work overlaps it.
void delaySettles(ir::KernelOp kernel);

/// Where a loop loads an operand, has a copy engine bring it some iterations early, through a ring.
/// This is software pipelining. A `wgmma` that only adds to its last result then runs on into the
/// next iteration.
void pipelineProducts(ir::KernelOp kernel, const Options &options, Report &report);

/// Walks the grid in bands, so that programs which run together find their operands in L2. Where
/// a block has its SM to itself, it takes one program after another, as a persistent kernel does.
void orderPrograms(ir::KernelOp kernel, const Options &options, Report &report);

/// Where a loop with rings lies in another, starts its next run's copies before it ends. They
/// then overlap its last products, and the work on its results.
void startRingsEarly(ir::KernelOp kernel, const Options &options);

/// Has the TMA store the results of `wgmma` that are made in a loop, while the loop goes on.
void storeBoxes(ir::KernelOp kernel, const Options &options);

} // namespace kiln::lowering
