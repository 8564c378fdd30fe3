#include "support/Teams.h"

#include "support/Json.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace kiln::support {
namespace {

// These were tuned on an H100.

/// The warps on each SM that keep memory busy, and the fewest that kept tiles may leave room for.
constexpr int64_t kBusyWarps = 32, kLeastWarps = 24;
/// With this many times the busy warps in a launch, SMs that finish early waste little.
constexpr int64_t kWaves = 6;
/// Every team repeats the code around its loops, which this many iterations pay for.
constexpr int64_t kTripsWorthATeam = 4;
/// More teams than this in a program go to other blocks, while there are any.
constexpr unsigned kUsualWarps = 8;
/// Programs of one warp share a block by this many, once an SM could not hold a block for each.
constexpr unsigned kUsualSlots = 4;
/// What the driver takes from an SM's shared memory for each block.
constexpr unsigned kReservedBytes = 1 << 10;

} // namespace

LaunchShape Teams::shapeWith(unsigned openPerBlock, unsigned openSlots, unsigned openCluster,
                             unsigned keptRounds) const {
  const unsigned programs = slots ? slots : openSlots;
  const unsigned all = programs * (perBlock ? perBlock : openPerBlock);
  return {.threads = all * threads,
          .sharedBytes = programs * programBytes + all * (teamBytes + keptRounds * keptBytes),
          .cluster = cluster ? cluster : openCluster,
          .pack = programs,
          .slots = programs,
          .asksForShared = hasOpenBlock() || keptBytes};
}

LaunchShape ShapeChooser::choose(const Grid &grid, llvm::ArrayRef<uint64_t> arguments) const {
  Registers registers;
  const bool isKnown = runSteps(trips, arguments, registers) == trips.size();
  const auto result = [&](size_t fromEnd) {
    return isKnown ? static_cast<int64_t>(registers[trips.size() - fromEnd]) : kWays;
  };
  return choose(grid[0] && grid[1] ? grid[0] * grid[1] * grid[2] : 0, result(2), result(1));
}

LaunchShape ShapeChooser::choose(int64_t programs, int64_t spreadTrips, int64_t keptTrips) const {
  const int64_t warps = teams.threads / kWarpSize, busy = smCount * kBusyWarps;
  const int64_t roundsOnChip =
      teams.keptBytes ? sharedBytes * warps / kLeastWarps / teams.keptBytes : 0;
  const auto wantsMoreThan = [&](int64_t count) {
    const int64_t launched = programs * count * warps;
    return count < spreadTrips &&
           (launched < busy || (roundsOnChip && keptTrips > count * roundsOnChip) ||
            (launched < kWaves * busy && spreadTrips >= 2 * count * kTripsWorthATeam));
  };

  unsigned perBlock = std::max(teams.perBlock, 1U), cluster = std::max(teams.cluster, 1U);
  const auto fits = [&](unsigned wider, unsigned slots) {
    const LaunchShape shape = teams.shapeWith(wider, slots, cluster, 0);
    return shape.threads <= kMaxChosenThreads && shape.sharedBytes <= sharedBytes;
  };
  while (perBlock * cluster < kWays && wantsMoreThan(int64_t{perBlock} * cluster)) {
    const bool blockCanGrow = !teams.perBlock && fits(2 * perBlock, 1);
    if (!teams.cluster && cluster < maxCluster && (!blockCanGrow || perBlock >= kUsualWarps))
      cluster *= 2;
    else if (blockCanGrow)
      perBlock *= 2;
    else
      break;
  }
  const bool shares = perBlock * cluster == 1 && programs > busy && fits(1, kUsualSlots);
  const unsigned slots = shares ? kUsualSlots : 1;

  const LaunchShape bare = teams.shapeWith(perBlock, slots, cluster, 0);
  if (!teams.keptBytes || keptTrips <= 0)
    return bare;
  const int64_t blocksPerSm = llvm::divideCeilSigned(kLeastWarps, bare.warps());
  const int64_t room = (sharedBytes + kReservedBytes) / blocksPerSm - kReservedBytes;
  const int64_t roundBytes = int64_t{teams.keptBytes} * (bare.threads / teams.threads);
  const int64_t rounds = std::min(llvm::divideCeilSigned(keptTrips, int64_t{perBlock} * cluster),
                                  std::max<int64_t>(room - bare.sharedBytes, 0) / roundBytes);
  return teams.shapeWith(perBlock, slots, cluster, rounds);
}

llvm::json::Value toJSON(const ShapeChooser &chooser) {
  const Teams &teams = chooser.teams;
  return llvm::json::Object{{"threads", teams.threads},
                            {"per_block", teams.perBlock},
                            {"slots", teams.slots},
                            {"cluster", teams.cluster},
                            {"team_bytes", teams.teamBytes},
                            {"program_bytes", teams.programBytes},
                            {"kept_bytes", teams.keptBytes},
                            {"trips", chooser.trips},
                            {"sm_count", chooser.smCount},
                            {"shared_bytes", chooser.sharedBytes},
                            {"max_cluster", chooser.maxCluster}};
}

bool fromJSON(const llvm::json::Value &json, ShapeChooser &chooser, llvm::json::Path path) {
  llvm::json::ObjectMapper fields(json, path);
  Teams &teams = chooser.teams;
  return fields && fields.map("threads", teams.threads) &&
         fields.map("per_block", teams.perBlock) && fields.map("slots", teams.slots) &&
         fields.map("cluster", teams.cluster) && fields.map("team_bytes", teams.teamBytes) &&
         fields.map("program_bytes", teams.programBytes) &&
         fields.map("kept_bytes", teams.keptBytes) && fields.map("trips", chooser.trips) &&
         fields.map("sm_count", chooser.smCount) &&
         fields.map("shared_bytes", chooser.sharedBytes) &&
         fields.map("max_cluster", chooser.maxCluster) &&
         expect(teams.threads >= kWarpSize && chooser.trips.size() >= 2, path,
                "a team has no warp, or its loops no count");
}

} // namespace kiln::support
