// The steps of a reduction or a scan. The search for layouts prices them, and `expand-exchanges`
// builds them, so the two cannot disagree.
#pragma once

#include "lowering/layout/IndexMaps.h"

namespace kiln::lowering {

/// Combines the pairs of elements that differ in one index bit. Throughout, bits keep the names
/// that they have in the operation's input.
struct CombiningStep {
  IndexBits bit;
  /// Where `bit` is in warps: the layout to convert to first, which has in registers every bit that
  /// is still to be combined across warps. So one exchange serves them all.
  std::optional<Layout> gathered;
  bool shuffles = false;
  Layout result;
};

/// The index bits of its inputs that a reduction removes, or that a scan runs along.
IndexBits combinedBits(mlir::Operation *reduceOrScan);

/// For inputs in `layout`. Those of a scan are its way up, from pairs to the whole axis.
llvm::SmallVector<CombiningStep, 0> combiningSteps(mlir::Operation *reduceOrScan, Layout layout);

} // namespace kiln::lowering
