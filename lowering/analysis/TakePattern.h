// Where the elements of a `take` come from, and so whether a warp can fetch them by itself.
#pragma once

#include "lowering/analysis/KnownBits.h"
#include "lowering/layout/Layout.h"

#include <vector>

namespace kiln::lowering {

/// How every thread gets one register of the result. A shuffle reads the same register of every
/// lane, so a thread fetches each candidate from its source lane, and then selects one of them.
struct Fetch {
  /// The input's registers that some thread wants. There are none if all indices are out of range.
  llvm::SmallVector<RegisterBits, 2> candidates;
  /// The source lane XOR the thread's own, if all threads agree on it. With 0, nothing is shuffled.
  std::optional<ThreadBits> flip;
  /// The first register whose source lanes are the same, so that the two can share shuffles.
  RegisterBits leader;
  bool mayBeOutOfRange = false;
};

struct TakePlan {
  std::vector<Fetch> fetches; ///< One for each register of the result.
  unsigned shuffles = 0;
  unsigned selects = 0;
};

class TakePattern {
public:
  explicit TakePattern(ir::TakeOp op);

  /// For an input laid out as `held` and a result as `wanted`. There is none if an element may come
  /// from another warp, or if there are so many candidates that shared memory is quicker.
  std::optional<TakePlan> planWithinWarps(const Layout &held, const Layout &wanted) const;

  /// From the result's index to the input's, with 0 on the axis.
  IndexMap otherAxes;
  /// The bits of the input's index that are on the axis, and those of them that run time decides.
  IndexBits axis, open;
  /// The position of the axis's lowest bit, which an axis of size 1 has too.
  unsigned axisShift;
  uint64_t length;

  /// For each element of the result, its index in the input, with 0 on the open bits.
  struct Source {
    IndexBits index;
    bool mayBeOutOfRange, isOutOfRange;
  };
  std::vector<Source> sources;
};

} // namespace kiln::lowering
