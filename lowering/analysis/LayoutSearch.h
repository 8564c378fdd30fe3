// Picks a layout for each group of tiles, by estimated cost. This is where accesses are coalesced.
#pragma once

#include "lowering/analysis/LayoutGraph.h"

namespace kiln::lowering {

struct LayoutChoice {
  const LayoutGraph &graph;
  unsigned warpBits;
  std::vector<Layout> ofGroup = {};
  /// The accesses that are cheaper in a layout of their own, conversion included.
  llvm::DenseMap<mlir::Operation *, Layout> ofAccess{};

  /// The layout of the group of a tile, or of a use.
  const Layout &of(auto &&tile) const { return ofGroup[graph.groupOf(tile)]; }
};

/// Of the groups with no layout yet, takes the largest in the deepest loop, and tries a few
/// coalesced layouts on it. Each one implies layouts for the smaller groups that it links to. The
/// cheapest whole is kept for good.
LayoutChoice searchLayouts(const LayoutGraph &graph, unsigned warpBits,
                           const support::Costs &costs);

} // namespace kiln::lowering
