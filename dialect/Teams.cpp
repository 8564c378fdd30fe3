#include "dialect/Teams.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace kiln::ir {

Teams teamsOf(KernelOp kernel) {
  return {.threads = *kernel.getWarps() * kWarpSize,
          .perBlock = kernel.getTeams().value_or(1),
          .slots = kernel.getSlots().value_or(1),
          .cluster = kernel.getCluster().value_or(1),
          .teamBytes = kernel.getSharedBytes().value_or(0),
          .programBytes = kernel.getProgramBytes().value_or(0),
          .keptBytes = kernel.getKeptBytes().value_or(0)};
}

bool hasSpreadLoop(KernelOp kernel) { return holdsAny<SpreadOp, TeamOp>(kernel); }

bool isSpreadLoop(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  BinaryOp teams = loop ? definedAs(BinaryKind::Shl, loop.getStep()) : nullptr;
  return teams && teams.getRhs().getDefiningOp<TeamOp>();
}

} // namespace kiln::ir
