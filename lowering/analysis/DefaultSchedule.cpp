// The numbers here were fitted on an H100, to norms, quantisers, activations, gathers and looping
// reductions at the widths of real models.

#include "lowering/analysis/DefaultSchedule.h"

#include "dialect/Teams.h"
#include "lowering/analysis/Fetches.h"
#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/analysis/Loops.h"
#include "lowering/analysis/Narrowness.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Blocks start too slowly for programs with no larger tile.
constexpr int64_t kShortTile = 256;
/// The elements of a block of such programs.
constexpr int64_t kPackedTile = 1024;

/// The elements that a thread holds. Each reduction costs every thread some shuffles, and each warp
/// a share of a barrier, so a kernel that has any gives more to fewer threads.
constexpr int64_t kElements = 16, kElementsIfReduced = 32;
/// From this size, a tile's threads hold twice as many, if that loads at most `kLoadedBytes` each.
constexpr int64_t kLongTile = 8192, kLoadedBytes = 128;
/// More warps than these wait longer for each other than they gain.
constexpr unsigned kMostWarps = 16, kMostWarpsIfReduced = 8;
/// A launch of a few short programs takes as long as one thread, which should not pass this.
constexpr int64_t kPromptInstructions = 1536;

/// A thread's registers for addresses, counters and the element in hand.
constexpr int64_t kSpareRegisters = 24;
constexpr int64_t kRegisterBytes = 4;
/// A loop that carries this much for each element is bound by its registers.
constexpr int64_t kHeavyBytes = 12;
/// A loop takes two iterations at a time if a thread then fetches no more than this, and has no
/// more than these registers.
constexpr int64_t kUnrolledFetchBytes = 128, kLightRegisters = 128;

int64_t registersFor(int64_t bytes, unsigned warps) {
  return bytes / (kRegisterBytes * kWarpSize * warps);
}

/// Those that a thread can have while `blocks` fit an SM. A launch may put several programs of one
/// warp in a block.
int64_t registersAllowed(const Machine &machine, unsigned warps, unsigned blocks = 1) {
  const unsigned threads = warps == 1 ? kMaxChosenThreads : blocks * warps * kWarpSize;
  return std::min(machine.registersPerThread, machine.registersPerSm / threads);
}

int64_t elementsPerThread(const Demands &program) {
  const int64_t tile = program.largestTile;
  const bool isHeavy = program.bytesLive >= kHeavyBytes * tile;
  // The number of a loop's programs is often low, and then more warps keep more loads in flight.
  const bool isDense = program.hasLoops ? isHeavy || tile >= kLongTile / 2 : program.reduces;
  const int64_t usual = isDense ? kElementsIfReduced : kElements;
  const bool loadsLittle = 2 * usual * (program.bytesLoaded / tile) <= kLoadedBytes;
  return tile >= kLongTile && !isHeavy && (loadsLittle || !isDense) ? 2 * usual : usual;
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

/// Of one thread, in the kernel's most demanding loop.
struct LoopRegisters {
  int64_t held;
  int64_t fetched = 0; ///< In one iteration.
};

/// Empty where prefetching would not pay. The teams of a spread loop already overlap their loads.
std::optional<LoopRegisters> registersToPrefetch(KernelOp kernel) {
  const SmallVector<scf::ForOp> loops = findStreamingLoops(kernel);
  if (loops.empty() || !kernel.getWarps() || hasSpreadLoop(kernel))
    return std::nullopt;
  const unsigned warps = *kernel.getWarps();
  const IndexAnalysis analysis(kernel);
  LoopRegisters need{registersFor(DemandMeter(kernel).within(kernel).bytesLive, warps) +
                     kSpareRegisters};
  for (scf::ForOp loop : loops) {
    const Fetches fetches = Fetches::of(loop);
    if (llvm::none_of(fetches.results, isTile) || !loadsWholeVectors(loop, analysis))
      return std::nullopt;
    need.fetched = std::max(need.fetched, registersFor(fetches.bytes(), warps));
  }
  return need;
}

} // namespace

unsigned defaultPack(const Demands &program, unsigned warps) {
  if (program.hasLoops || program.largestTile > kShortTile)
    return 1;
  const int64_t elements = std::max(kPackedTile, int64_t{warps} * kWarpSize * kElements);
  return std::min<int64_t>(elements / program.largestTile, kMaxPack);
}

unsigned defaultWarps(const Demands &program, const Machine &machine) {
  const int64_t tile = program.largestTile;
  unsigned warps = std::clamp<int64_t>(tile / (kWarpSize * elementsPerThread(program)), 1,
                                       program.reduces ? kMostWarpsIfReduced : kMostWarps);
  const auto isCramped = [&] {
    const int64_t threads = kWarpSize * warps;
    const int64_t held = program.bytesLive + (program.hasLoops ? program.bytesLoaded : 0);
    const int64_t allowed = registersAllowed(machine, warps);
    const bool couldHaveMore = 2 * registersAllowed(machine, 2 * warps) > allowed + kSpareRegisters;
    return (couldHaveMore && registersFor(held, warps) + kSpareRegisters > allowed) ||
           tile / threads > kMaxElementsPerThread / 2;
  };
  const auto isSlow = [&] {
    const int64_t threads = kWarpSize * warps;
    return !program.hasLoops && tile < kLongTile && tile / threads >= kElements &&
           program.instructions / threads > kPromptInstructions;
  };
  while (warps < kMaxWarps && kWarpSize * warps < tile && (isCramped() || isSlow()))
    warps *= 2;
  return warps;
}

std::optional<unsigned> registerLimit(const Demands &program, unsigned warps,
                                      const Machine &machine) {
  const int64_t limit = registersAllowed(machine, warps, /*blocks=*/2);
  const int64_t held = registersFor(program.bytesLive, warps);
  const bool matters = warps >= kMostWarpsIfReduced && limit > 2 * kSpareRegisters;
  if (!program.reduces || program.hasLoops || !matters || held > limit || 2 * held < limit)
    return std::nullopt;
  return limit;
}

unsigned defaultUnroll(KernelOp kernel, const Machine &machine) {
  const std::optional<LoopRegisters> need = registersToPrefetch(kernel);
  // It would hold two iterations, and fetch two more.
  const bool isLight = need && 2 * need->fetched * kRegisterBytes <= kUnrolledFetchBytes &&
                       need->held + 4 * need->fetched <= kLightRegisters;
  return isLight && need->held + 4 * need->fetched <= registersAllowed(machine, *kernel.getWarps())
             ? 2
             : 1;
}

unsigned defaultStages(KernelOp kernel, const Machine &machine) {
  const std::optional<LoopRegisters> need = registersToPrefetch(kernel);
  return need && need->held + need->fetched <= registersAllowed(machine, *kernel.getWarps()) ? 2
                                                                                             : 1;
}

} // namespace kiln::lowering
