// The passes that share a program among teams, and a block among programs. dialect/SpreadOps.td
// says what a team is.
#pragma once

#include "dialect/Ops.h"
#include "lowering/passes/Options.h"
#include "lowering/passes/Report.h"

namespace kiln::lowering {

/// Where a spread loop loads the very tile that the same iteration of an earlier one did, the
/// earlier one keeps it in shared memory. Iterations for which a launch leaves no room load again.
void keepTiles(ir::KernelOp kernel, const Options &options);

/// Turns each `kiln.spread` into a loop over one team's share of the iterations, with the ways'
/// values in buffers. Reports the steps by which a launch learns how many iterations there are.
void expandSpreads(ir::KernelOp kernel, Report &report);

/// Sets the teams of a program and the programs of a block, as far as the schedule names them, and
/// leaves the rest to each launch.
void formTeams(ir::KernelOp kernel, const Options &options);

/// Completes the report's chooser, and puts what became of the teams in its schedule.
void reportTeams(ir::KernelOp kernel, const Options &options, Report &report);

} // namespace kiln::lowering
