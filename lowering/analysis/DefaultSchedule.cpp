// The numbers here were fitted on an H100, to norms, quantisers, activations, gathers and looping
// reductions at the widths of real models.

#include "lowering/analysis/DefaultSchedule.h"

#include "dialect/Teams.h"
#include "lowering/analysis/Divergence.h"
#include "lowering/analysis/Fetches.h"
#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/analysis/Loops.h"
#include "lowering/analysis/Narrowness.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Blocks start too slowly for programs with no larger tile. Those of twice this size are fast as
/// one warp each, in the slots of a block.
constexpr int64_t kShortTile = 256;
/// The elements of a block of short programs.
constexpr int64_t kPackedTile = 1024;

/// The elements that a thread holds. A reduction costs every thread some shuffles, and every warp a
/// share of a barrier, so *dense* kernels give more to fewer threads.
constexpr int64_t kElements = 16, kDenseElements = 32, kMostElements = 128;
/// From this size, a tile's threads hold twice as many, if that loads at most `kLoadedBytes` each.
constexpr int64_t kLongTile = 8192, kLoadedBytes = 128;
/// In a reduction, more warps than these wait longer for each other than they gain.
constexpr unsigned kMostWarpsIfReduced = 8;
/// A launch of a few short programs takes as long as one thread, which should not pass this.
constexpr int64_t kPromptInstructions = 1536;
/// With less arithmetic than this for each byte moved, one block keeps its SM's memory busy.
constexpr double kBusyInstructions = 1.25;

/// With a tile of this size, an SM has too few programs to hide each other's waits.
constexpr int64_t kCrowdingTile = 16384;
/// For each SM. Less would not be there in time, and more would be pushed out before its turn.
constexpr int64_t kBytesAhead = 48 << 10;

constexpr int64_t kRegisterBytes = 4;
/// A thread's registers for addresses, counters and the element in hand.
constexpr int64_t kSpareRegisters = 24;
/// A thread with more registers than these leaves its SM few warps.
constexpr int64_t kLightRegisters = 128;
/// A loop that carries this much for each element is bound by its registers.
constexpr int64_t kHeavyBytes = 12;
/// A loop is unrolled until a thread fetches this much at a time.
constexpr int64_t kFetchRegisters = 32;
constexpr unsigned kMostUnroll = 4;
/// Where a kernel has more loops than these, their copies cost more to compile than they gain.
constexpr size_t kMostUnrolledLoops = 6, kMostPrefetchedLoops = 2 * kMostUnrolledLoops;

/// Of one thread, where a loop holds its next loads too.
int64_t registersNeeded(const Demands &program, unsigned warps) {
  return registersFor(program.bytesLive + (program.hasLoops ? program.bytesLoaded : 0), warps) +
         kSpareRegisters;
}

/// A load that is shifted into place is waited for at once, however early it starts.
bool loadsWholeVectors(scf::ForOp loop, const IndexAnalysis &analysis) {
  AccessOpInterface largest;
  loop.walk([&](LoadOp load) {
    if (!isInTail(load) &&
        (!largest || elementCount(load.getType()) > elementCount(largest.getData().getType())))
      largest = load;
  });
  return largest && findMemoryLimit(largest, analysis).cause == Narrowness::Cause::None;
}

/// Whether half of what a loop loads, or more, is the same for every program, as the vector of a
/// matrix product is. That waits in a cache, and fetching it early would only spend registers.
bool loadsMostlyShared(scf::ForOp loop, const Divergence &divergence) {
  int64_t excess = 0;
  loop.walk([&](LoadOp load) {
    if (!isInTail(load))
      excess += divergence.contains(load) ? -bytesOf(load) : bytesOf(load);
  });
  return excess >= 0;
}

/// The most that an iteration would prefetch, or 0 where that would not pay in every loop. The
/// teams of a spread loop already overlap their loads.
int64_t bytesToPrefetch(KernelOp kernel) {
  const SmallVector<scf::ForOp> loops = findStreamingLoops(kernel);
  if (loops.empty() || loops.size() > kMostPrefetchedLoops || hasSpreadLoop(kernel))
    return 0;
  const Divergence divergence(kernel);
  if (divergence.isAny() &&
      llvm::all_of(loops, [&](scf::ForOp loop) { return loadsMostlyShared(loop, divergence); }))
    return 0;
  const IndexAnalysis analysis(kernel);
  int64_t most = 0;
  for (scf::ForOp loop : loops) {
    const Fetches fetches = Fetches::of(loop);
    if (llvm::none_of(fetches.results, isTile) || !loadsWholeVectors(loop, analysis))
      return 0;
    most = std::max(most, fetches.bytes());
  }
  return most;
}

int64_t elementsPerThread(KernelOp kernel, const Demands &program) {
  const int64_t tile = program.largestTile;
  const bool isHeavy = program.bytesLive >= kHeavyBytes * tile;
  // A loop that prefetches has loads in flight without a large share for each thread.
  const bool waits = program.hasLoops && !isHeavy && bytesToPrefetch(kernel) == 0;
  const bool isDense =
      program.hasLoops ? isHeavy || tile >= kLongTile / 2 || waits : program.reduces;
  const int64_t usual = isDense ? kDenseElements : kElements;
  if (waits && usual * program.bytesLoaded > kLoadedBytes * tile)
    return usual / 2;
  if (tile < kLongTile || isHeavy)
    return usual;
  // Such a tile is a product of smaller ones, which is reduced as it is made.
  if (program.reduces && tile > 2 * program.largestLoad && program.largestLoad > kShortTile)
    return kMostElements;
  const bool loadsLittle = 2 * usual * (program.bytesLoaded / tile) <= kLoadedBytes;
  return loadsLittle || !isDense ? 2 * usual : usual;
}

/// Of one thread, without what its loops fetch ahead.
int64_t registersHeld(KernelOp kernel) {
  return registersFor(DemandMeter(kernel).within(kernel).bytesLive, *kernel.getWarps()) +
         kSpareRegisters;
}

} // namespace

int64_t registersFor(int64_t bytes, unsigned warps) {
  return bytes / (kRegisterBytes * kWarpSize * warps);
}

int64_t registersAllowed(const Machine &machine, unsigned warps, unsigned blocks) {
  return std::min(machine.registersPerThread,
                  machine.registersPerSm / (blocks * warps * kWarpSize));
}

unsigned defaultPack(const Demands &program, unsigned warps) {
  if (program.hasLoops || program.largestTile > (warps > 1 ? 2 : 1) * kShortTile)
    return 1;
  const int64_t elements = std::max(kPackedTile, int64_t{warps} * kWarpSize * kElements);
  return std::min<int64_t>(elements / program.largestTile, kMaxPack);
}

unsigned defaultWarps(KernelOp kernel, const Demands &program, const Machine &machine) {
  const int64_t tile = program.largestTile;
  const bool fewWarps = program.reduces && tile <= kMostElements * kWarpSize * kMostWarpsIfReduced;
  unsigned warps = std::clamp<int64_t>(tile / (kWarpSize * elementsPerThread(kernel, program)), 1,
                                       fewWarps ? kMostWarpsIfReduced : kMaxWarps);
  const auto isCramped = [&] {
    const bool smHasMore = registersAllowed(machine, warps) == machine.registersPerThread &&
                           registersAllowed(machine, 2 * warps) == machine.registersPerThread;
    return smHasMore && registersNeeded(program, warps) > machine.registersPerThread;
  };
  // Two such blocks would spill, so the one that an SM holds may as well have more warps.
  const auto isAlone = [&] {
    return warps == kMostWarpsIfReduced && !program.hasLoops &&
           registersFor(program.bytesLive, warps) >= registersAllowed(machine, warps, /*blocks=*/2);
  };
  const auto isSlow = [&] {
    const int64_t threads = kWarpSize * warps;
    return !program.hasLoops && tile < kLongTile && tile / threads >= kElements &&
           program.instructions / threads > kPromptInstructions;
  };
  while (kWarpSize * warps < tile && (isCramped() || isAlone() || isSlow()))
    warps *= 2;
  return warps;
}

std::optional<unsigned> registerLimit(const Demands &program, unsigned warps,
                                      const Machine &machine) {
  if (warps == 1 && registersNeeded(program, warps) > kLightRegisters)
    return machine.registersPerThread;
  const int64_t limit = registersAllowed(machine, warps, /*blocks=*/2);
  const int64_t held = registersFor(program.bytesLive, warps);
  const bool isNearLimit = warps >= kMostWarpsIfReduced && limit > 2 * kSpareRegisters &&
                           held < limit && 2 * held >= limit;
  const bool wantsOverlap =
      program.instructions > kBusyInstructions * (program.bytesLoaded + program.bytesStored);
  if (program.reduces && !program.hasLoops && isNearLimit && wantsOverlap)
    return limit;
  return std::nullopt;
}

int64_t programsToLookAhead(KernelOp kernel, const Machine &machine) {
  const auto isCrowding = [](LoadOp load) {
    return crowdsItsSm(load) ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (!kernel.walk(isCrowding).wasInterrupted())
    return 0;
  const int64_t bytes = std::max(DemandMeter(kernel).within(kernel).bytesLoaded, kBytesAhead);
  return std::max<int64_t>(machine.smCount * kBytesAhead / bytes, 1);
}

bool crowdsItsSm(LoadOp load) {
  return elementCount(load.getType()) >= kCrowdingTile && loopDepth(load) == 0;
}

unsigned defaultUnroll(KernelOp kernel, const Machine &machine) {
  const int64_t bytes = kernel.getWarps() ? bytesToPrefetch(kernel) : 0;
  if (bytes == 0 || findStreamingLoops(kernel).size() > kMostUnrolledLoops)
    return 1;
  const unsigned warps = *kernel.getWarps();
  // The loop holds one batch of iterations while it fetches the next.
  const int64_t room =
      (std::min(kLightRegisters, registersAllowed(machine, warps)) - registersHeld(kernel)) / 2;
  unsigned factor = 1;
  while (factor < kMostUnroll &&
         registersFor(bytes * 2 * factor, warps) <= std::min(kFetchRegisters, room))
    factor *= 2;
  return factor;
}

unsigned defaultStages(KernelOp kernel, const Machine &machine) {
  const int64_t bytes = kernel.getWarps() ? bytesToPrefetch(kernel) : 0;
  if (bytes == 0)
    return 1;
  const unsigned warps = *kernel.getWarps();
  const int64_t needed = registersHeld(kernel) + registersFor(bytes, warps);
  return needed <= registersAllowed(machine, warps) ? 2 : 1;
}

} // namespace kiln::lowering
