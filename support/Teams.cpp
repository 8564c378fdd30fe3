#include "support/Teams.h"

#include "support/Json.h"
#include "support/Machine.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace kiln::support {
namespace {

// These were fitted to sweeps of every shape of launch, on an H100 and an H200.

/// Within one block, teams are nearly free up to this many, if each has enough iterations. Every
/// team collects all that the loops carry, and one iteration pays for this many bytes of that.
constexpr int64_t kFreeTeams = 8, kCollectedBytesPerTrip = 768;
/// With no more iterations than this each, a team's share of the code around its loops costs more
/// than loading again what it cannot keep.
constexpr int64_t kTripsWorthKeeping = 5;
/// The fewest teams in a block of a cluster.
constexpr unsigned kTeamsInAPart = 4;
/// Programs of one warp share a block by this many, once there are enough to keep memory busy.
constexpr unsigned kUsualSlots = 4;

/// One launch's work, and the choices that follow from it.
struct Choice {
  const ShapeChooser &chooser;
  const Teams &teams;
  int64_t programs, trips, keptTrips;

  int64_t warpsOnEachSm(int64_t teamsEach) const {
    return programs * teamsEach * (teams.threads / kWarpSize) / chooser.smCount;
  }

  bool fits(unsigned perBlock, unsigned slots) const {
    const LaunchShape shape = teams.shapeWith(perBlock, slots, 1, 0);
    return shape.threads <= kMaxChosenThreads && shape.sharedBytes <= chooser.sharedBytes;
  }

  unsigned mostPerBlock() const {
    unsigned most = std::max(teams.perBlock, 1U);
    while (!teams.perBlock && fits(2 * most, 1))
      most *= 2;
    return most;
  }

  bool keepsTooLittle(int64_t count) const { return keptTrips > count * kTripsWorthKeeping; }

  /// For teams that lie in one block.
  bool allStartAtOnce(unsigned count) const {
    const int64_t blocksPerSm = chooser.warpsPerSm / (count * teams.threads / kWarpSize);
    return programs <= blocksPerSm * chooser.smCount;
  }

  /// A cluster's barriers are slow, so it takes an idler machine to pay for them, and an idler one
  /// still to pay for larger blocks once it has all that it can.
  bool isIdle(unsigned count, bool staysInBlock) const {
    const bool addsBlocks = count < kTeamsInAPart * chooser.maxCluster;
    return warpsOnEachSm(count) < kBusyWarps / (staysInBlock ? 1 : addsBlocks ? 2 : 4);
  }

  /// Of one program.
  unsigned teamCount() const {
    const unsigned inOneBlock = mostPerBlock();
    const unsigned most = inOneBlock * (teams.cluster ? teams.cluster : chooser.maxCluster);
    const unsigned least = std::max(teams.perBlock, 1U) * std::max(teams.cluster, 1U);
    unsigned count = least;
    for (; count < most && count < std::min(trips, kWays); count *= 2) {
      const bool staysInBlock = count < inOneBlock;
      const bool isFree = staysInBlock && count < kFreeTeams &&
                          trips >= std::max<int64_t>(teams.programBytes, kCollectedBytesPerTrip) *
                                       2 * count / kCollectedBytesPerTrip;
      if (!isFree && !isIdle(count, staysInBlock) && !keepsTooLittle(count))
        break;
    }
    // A few programs that start when all the others end leave the machine mostly idle. Uneven ones
    // end at all times, and the longest needs its teams.
    const bool canHalve =
        count > least && count <= inOneBlock && !chooser.isUneven && !keepsTooLittle(count / 2);
    return canHalve && !allStartAtOnce(count) && allStartAtOnce(count / 2) ? count / 2 : count;
  }

  unsigned clusterFor(unsigned count) const {
    if (teams.cluster || teams.perBlock)
      return teams.cluster ? teams.cluster : count / teams.perBlock;
    const unsigned least = llvm::divideCeil(count, mostPerBlock());
    const unsigned widest = std::clamp(count / kTeamsInAPart, least, chooser.maxCluster);
    // Pairs of blocks fit any machine, so they can take one SM each.
    if (least == 2 && programs * least <= chooser.smCount &&
        programs * least * 4 > 3 * chooser.smCount)
      return least;
    // Small blocks reach more SMs, and leave less of each unused.
    if (least > 1 || programs * widest <= chooser.smCount)
      return widest;
    // With a few more programs than SMs, whole ones would give some SMs twice the work of others.
    const bool isLopsided = programs > chooser.smCount && 3 * programs <= 4 * chooser.smCount;
    const bool needsRoom = count > kFreeTeams && keepsTooLittle(count / 2);
    return isLopsided || needsRoom ? std::min(widest, 2U) : 1;
  }

  /// A last round that over a quarter of the teams skip is worth its room only on an idle machine.
  unsigned keptRounds(const LaunchShape &bare, unsigned count) const {
    if (!teams.keptBytes || keptTrips <= 0)
      return 0;
    const int64_t blocksPerSm = llvm::divideCeilSigned(kBusyWarps, bare.warps());
    const int64_t room =
        (chooser.sharedBytes + kReservedSharedBytes) / blocksPerSm - kReservedSharedBytes;
    const int64_t roundBytes = int64_t{teams.keptBytes} * (bare.threads / teams.threads);
    const int64_t inLastRound = keptTrips % count;
    const bool keepsLast = inLastRound > 0 && (isIdle(count, /*staysInBlock=*/true) ||
                                               4 * inLastRound >= 3 * int64_t{count});
    return std::min(std::max<int64_t>(keptTrips / count + (keepsLast ? 1 : 0), 1),
                    std::max<int64_t>(room - bare.sharedBytes, 0) / roundBytes);
  }
};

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
  const Choice choice{*this, teams, programs, spreadTrips, keptTrips};
  const unsigned count = choice.teamCount(), cluster = choice.clusterFor(count);
  const bool shares =
      count == 1 && choice.warpsOnEachSm(1) > kBusyWarps && choice.fits(1, kUsualSlots);
  const auto shapeWith = [&](unsigned keptRounds) {
    return teams.shapeWith(count / cluster, shares ? kUsualSlots : 1, cluster, keptRounds);
  };
  return shapeWith(choice.keptRounds(shapeWith(0), count));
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
                            {"is_uneven", chooser.isUneven},
                            {"sm_count", chooser.smCount},
                            {"warps_per_sm", chooser.warpsPerSm},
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
         fields.map("is_uneven", chooser.isUneven) && fields.map("sm_count", chooser.smCount) &&
         fields.map("warps_per_sm", chooser.warpsPerSm) &&
         fields.map("shared_bytes", chooser.sharedBytes) &&
         fields.map("max_cluster", chooser.maxCluster) &&
         expect(teams.threads >= kWarpSize && chooser.trips.size() >= 2, path,
                "a team has no warp, or its loops no count");
}

} // namespace kiln::support
