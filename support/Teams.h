// How a program's teams may be laid on a device, and the choice among those ways at each launch.
// dialect/SpreadOps.td says what a team is.
#pragma once

#include "support/LaunchShape.h"
#include "support/Steps.h"

#include <vector>

namespace kiln::support {

/// The most threads in a block whose size the launch chooses. They may have 128 registers each.
inline constexpr unsigned kMaxChosenThreads = 512;

/// The warps on each SM that keep memory busy. Registers and kept tiles leave room for this many.
inline constexpr int64_t kBusyWarps = 24;

/// A block's shared memory is a `program` space for each slot, then a `team` space for each team,
/// then a `kept` space for each team and round.
struct Teams {
  unsigned threads = 0; ///< Of one team.
  // A count of 0 is open: the code reads it from the launch. With several slots, the others are 1.
  unsigned perBlock = 1; ///< The teams that one program has in each of its blocks.
  unsigned slots = 1;    ///< The programs of one block.
  unsigned cluster = 1;  ///< The blocks of one program.
  // Multiples of `kMaxAccessBytes`, where a block has more than one space.
  unsigned teamBytes = 0;
  unsigned programBytes = 0;
  unsigned keptBytes = 0;

  /// Whether a program may have more than one.
  bool areSeveral() const { return perBlock != 1 || cluster != 1; }
  bool hasOpenBlock() const { return !perBlock || !slots; }
  bool isOpen() const { return hasOpenBlock() || !cluster || keptBytes; }

  /// With these counts for the open ones.
  LaunchShape shapeWith(unsigned openPerBlock, unsigned openSlots, unsigned openCluster,
                        unsigned keptRounds) const;
};

/// Picks the shape of each launch of code whose `Teams` are open. Any shape gives the same bits, so
/// one compile serves one row or thousands, short or long.
struct ShapeChooser {
  Teams teams;
  /// The last two give the most iterations of any spread loop that will run, and of any that reads
  /// kept tiles.
  std::vector<Step> trips;
  /// Whether a spread loop lies in another loop, so that some programs may take far longer.
  bool isUneven = false;
  // Of the machine.
  unsigned smCount = 0;
  unsigned warpsPerSm = 0; ///< Those of this code that an SM holds at once.
  unsigned sharedBytes = 0;
  unsigned maxCluster = 1;

  /// It never allocates.
  LaunchShape choose(const Grid &grid, llvm::ArrayRef<uint64_t> arguments) const;
  LaunchShape choose(int64_t programs, int64_t spreadTrips, int64_t keptTrips) const;
};

llvm::json::Value toJSON(const ShapeChooser &chooser);
bool fromJSON(const llvm::json::Value &json, ShapeChooser &chooser, llvm::json::Path path);

} // namespace kiln::support
