#include "lowering/passes/TeamPasses.h"

#include "dialect/Teams.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A warp holds such a tile in 32 registers a thread, and needs no barrier to reduce it.
constexpr int64_t kMaxTileOfOneWarp = 1024;
/// The teams of a block that someone else launches.
constexpr unsigned kRecipeTeams = 8;

bool fitsOneWarp(KernelOp kernel) {
  const auto isLarge = [](Type type) { return elementCount(type) > kMaxTileOfOneWarp; };
  const auto search = [&](Operation *op) {
    return llvm::any_of(op->getResultTypes(), isLarge) ? WalkResult::interrupt()
                                                       : WalkResult::advance();
  };
  return !kernel.walk(search).wasInterrupted();
}

/// Without its place in the grid, a slot could not tell that it has no program.
bool readsItsPlace(KernelOp kernel) { return !kernel.getBody()->getOps<GridOp>().empty(); }

/// An attribute is absent for 1.
std::optional<uint32_t> unlessOne(unsigned count) {
  return count == 1 ? std::nullopt : std::optional(count);
}

} // namespace

void formTeams(KernelOp kernel, const Options &options) {
  const Schedule &asked = options.schedule;
  // A product's buffers and gates are its block's.
  const bool needsBlock = holdsAny<MultiplyOp>(kernel), spreads = hasSpreadLoop(kernel);
  const bool isOneWarp = spreads && !needsBlock && fitsOneWarp(kernel);
  if (isOneWarp)
    kernel.setWarps(1);
  if (kernel.getChecked()) // Its accesses are judged by one barrier's phases.
    return;

  const auto orOpen = [&](unsigned count, unsigned inRecipe) {
    return count || !options.keepsRecipe ? count : inRecipe;
  };
  unsigned teams = isOneWarp ? orOpen(asked.warps, kRecipeTeams) : 1;
  unsigned cluster = spreads && options.machine.maxCluster > 1
                         ? std::min(orOpen(asked.cluster, 1), options.machine.maxCluster)
                         : 1;
  // Programs that share a block cannot use its barrier, so each must be one warp.
  const bool canShare = kernel.getWarps() == 1U && !needsBlock && !kernel.getPack() &&
                        !kernel.getRegisters() && readsItsPlace(kernel) && asked.warps <= 1 &&
                        cluster <= 1;
  unsigned slots = canShare ? std::min(orOpen(asked.pack, 1), kMaxWarps) : 1;
  if (slots > 1)
    teams = cluster = 1;
  else if (teams > 1)
    slots = 1;
  if (teams && cluster)
    cluster = std::min<unsigned>(cluster, kWays / teams);

  kernel.setTeams(unlessOne(teams));
  kernel.setSlots(unlessOne(slots));
  kernel.setCluster(unlessOne(cluster));
}

void reportTeams(KernelOp kernel, const Options &options, Report &report) {
  const Teams teams = teamsOf(kernel);
  report.chooser.teams = teams;
  report.chooser.smCount = options.machine.smCount;
  report.chooser.warpsPerSm = options.machine.warpsPerSm;
  report.chooser.sharedBytes = options.machine.sharedBytes;
  report.chooser.maxCluster = options.machine.maxCluster;
  report.schedule.warps = teams.perBlock * *kernel.getWarps();
  report.schedule.cluster = teams.cluster;
  report.schedule.pack =
      kernel.getPersistentBlocks() ? 0 : teams.slots * kernel.getPack().value_or(1);
}

} // namespace kiln::lowering
