// Which tiles want the same layout, and what each choice of layout would cost.
#pragma once

#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/Recomputable.h"
#include "support/Machine.h"

#include "llvm/ADT/IntEqClasses.h"

#include <functional>
#include <vector>

namespace kiln::lowering {

/// A load, store or atomic on a group's tiles.
struct GroupAccess {
  mlir::Operation *op;
  AccessPattern pattern;
  double runs;
  /// Whether it may take a layout of its own, at the price of converting its data alone.
  bool isDetachable;
};

/// An operation that is free when the layout of `to` is its own group's, renamed by `map`.
struct GroupLink {
  unsigned to;
  IndexMap map;
  double runs;
  /// Dropped bits that, as in a slice, are free only if they are in registers.
  IndexBits fixedBits = {};
};

/// An operation that moves elements between two groups, or within one, in a way that no renaming
/// describes. So it proposes no layout, and only prices a pair of them.
struct GroupMove {
  unsigned from, to;
  std::function<double(const support::Costs &, const Layout &held, const Layout &wanted)> cost;
};

/// Tiles that are tied, as by elementwise operations, reshapes and control flow. They have the same
/// number of elements and get one layout, so a loop never converts what it carries.
struct TileGroup {
  unsigned bits = 0;
  /// How often the most frequent operation on it runs.
  double mostRuns = 0;
  /// Instructions for each element. Here, as everywhere, weighted by how often they run.
  double work = 0;
  std::vector<GroupAccess> accesses;
  std::vector<std::pair<mlir::Operation *, double>> combinings;
  /// To groups that are no larger: a reduction's result, a broadcast's input, a transpose's twin.
  std::vector<GroupLink> links;
  /// Those from it and those to it.
  std::vector<GroupMove> moves;
  /// The layout that an instruction gives its tiles, which leaves nothing to search for.
  std::optional<Layout> pinned;
  /// Layouts that some uses convert to, and how often each runs.
  std::vector<std::pair<Layout, double>> wishes;
};

/// Sorts tiles into groups. A tile that is recomputable has none, but each of its uses has one.
class LayoutTies {
public:
  explicit LayoutTies(const RecomputableTiles &recomputable) : recomputable(recomputable) {}

  /// Gives one layout to all the tiles among these.
  void tie(llvm::MutableArrayRef<mlir::OpOperand> uses, mlir::ValueRange values = {});

private:
  friend class LayoutGraph;
  using Key = const void *;

  Key keyOf(mlir::OpOperand &use) const;
  static Key keyOf(mlir::Value value) { return value.getAsOpaquePointer(); }

  const RecomputableTiles &recomputable;
  /// In program order, so that choices repeat.
  llvm::DenseMap<Key, unsigned> numbers;
  llvm::SmallVector<unsigned> bitsByNumber;
  llvm::IntEqClasses classes;
};

class LayoutGraph {
public:
  /// Every operation that `bearsOnLayouts` has a `LayoutOpInterface`.
  LayoutGraph(ir::KernelOp kernel, const RecomputableTiles &recomputable,
              const support::Costs &costs);

  /// Of a tile that is not recomputable, or of any use of a tile.
  unsigned groupOf(auto &&tile) const { return ties.classes[ties.numbers.at(ties.keyOf(tile))]; }
  TileGroup &operator[](auto &&tile) { return groups[groupOf(tile)]; }
  void addMove(const GroupMove &move);

  const RecomputableTiles &recomputable;
  const IndexAnalysis analysis;
  std::vector<TileGroup> groups;

private:
  void weigh(mlir::Operation *op, double runs);

  LayoutTies ties;
};

} // namespace kiln::lowering
