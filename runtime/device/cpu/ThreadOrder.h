// Decides which of a program's threads goes next.
#pragma once

#include "support/Limits.h"

#include "llvm/ADT/StableHashing.h"

#include <limits>
#include <optional>
#include <random>

namespace kiln::runtime::cpu {

/// A GPU promises no order between barriers, so a missing barrier must not be hidden by one here.
/// The choices follow from the seed and the program's number alone: a launch meets many orders, and
/// meets the same ones each time, on any number of cores.
///
/// In the *plain* order, warps and lanes rise, and a warp runs until it is blocked. Any other order
/// costs 10 to 15% more time, so chance is rationed: it rules the start of a launch's first
/// programs and of a sample of the rest. That is the whole of a small launch. With no seed, all is
/// plain.
class ThreadOrder {
public:
  /// What a warp does once it has been picked.
  struct Turn {
    /// Lane `i ^ laneFlip` is the `i`th to run. That puts either of any two lanes first half of the
    /// time, and keeps neighbours together for the cache.
    uint32_t laneFlip;
    /// The warp gives way at the last of this many shuffles, if nothing has blocked it by then.
    uint32_t shuffles;
  };

  ThreadOrder(std::optional<uint64_t> seed, int64_t program)
      : randomPicksLeft(seed && isSampled(program) ? kRandomPicks : 0),
        engine(isPlain() ? 0 : llvm::stable_hash_combine(*seed, program)) {}

  /// Whether every pick from now on is plain.
  bool isPlain() const { return randomPicksLeft == 0; }

  /// A number below `count`, where 0 is the plain choice.
  uint32_t pick(uint32_t count) {
    if (isPlain())
      return 0;
    --randomPicksLeft;
    return (engine() >> 32) * count >> 32;
  }

  uint32_t laneFlip() { return pick(support::kWarpSize); }

  /// Short turns interleave warps finely. Whole ones let a warp get as far ahead as it can.
  Turn turn() {
    const uint32_t flip = laneFlip(), length = pick(2 * kLongestShortTurn);
    return {flip, length < kLongestShortTurn ? kWholeTurn : length - kLongestShortTurn + 1};
  }

private:
  static constexpr int64_t kFirstPrograms = 8;
  static constexpr int64_t kSampleOneIn = 17; ///< A prime, so that the sample moves across a grid.
  static constexpr uint32_t kRandomPicks = 512; ///< A warp's turn takes three.
  static constexpr uint32_t kLongestShortTurn = 8;
  static constexpr uint32_t kWholeTurn = std::numeric_limits<uint32_t>::max();

  static bool isSampled(int64_t program) {
    return program < kFirstPrograms || program % kSampleOneIn == 0;
  }

  uint32_t randomPicksLeft;
  /// The constants are MMIX's. Only the high bits are good, and only those are used.
  std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0> engine;
};

} // namespace kiln::runtime::cpu
