// Picks a layout for each group of tiles, by estimated cost.
#pragma once

#include "lowering/layout/LayoutGraph.h"

namespace kiln::lowering {

struct LayoutChoice {
  std::vector<Layout> ofGroup;
  /// The accesses that are cheaper in a layout of their own, conversion included.
  llvm::DenseMap<mlir::Operation *, Layout> ofAccess;
};

/// Of the groups with no layout yet, takes the largest in the deepest loop, and tries a few
/// coalesced layouts on it. Each one implies layouts for the smaller groups that it links to. The
/// cheapest whole is kept for good.
LayoutChoice searchLayouts(const LayoutGraph &graph, unsigned warpBits);

} // namespace kiln::lowering
