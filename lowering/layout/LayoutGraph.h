// Which tiles want the same layout, and what each choice of layout would cost.
#pragma once

#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/Recomputable.h"

#include <vector>

namespace kiln::lowering {

/// A load, store or atomic on a group's tiles.
struct GroupAccess {
  mlir::Operation *op;
  AccessPattern pattern;
  double weight;
  /// Whether it may take a layout of its own, at the price of converting its data alone.
  bool isDetachable;
};

/// An operation that is free when the layout of `to` is its own group's, renamed by `map`.
struct GroupLink {
  unsigned to;
  BitMap map;
  double weight;
  /// Dropped bits that, as in a slice, are free only if they are in registers.
  unsigned fixedBits = 0;
};

/// Tiles joined by elementwise operations, reshapes and control flow. They have the same number of
/// elements and get one layout, so a loop never converts what it carries.
struct TileGroup {
  unsigned bits = 0;
  /// How often the most frequent operation on it runs.
  double heat = 0;
  /// Instructions for each element. Here, as everywhere, weighted by how often they run.
  double work = 0;
  std::vector<GroupAccess> accesses;
  std::vector<std::pair<mlir::Operation *, double>> combinings;
  /// To groups that are no larger: a reduction's result, a broadcast's input, a transpose's twin.
  std::vector<GroupLink> links;
};

class LayoutGraph {
public:
  LayoutGraph(ir::KernelOp kernel, const RecomputableTiles &recomputable);

  llvm::ArrayRef<TileGroup> groups() const { return tileGroups; }
  /// The group of a tile that is not recomputable.
  unsigned groupOf(mlir::Value value) const { return groupByKey.at(value.getAsOpaquePointer()); }
  /// The group in which a use sees its tile. Each use of a recomputable tile has its own.
  unsigned groupOf(mlir::OpOperand &use) const { return groupByKey.at(keyOf(use)); }

private:
  const void *keyOf(mlir::OpOperand &use) const;
  void formGroups(ir::KernelOp kernel);
  void describe(mlir::Operation *op, const IndexAnalysis &analysis);

  const RecomputableTiles &recomputable;
  llvm::DenseMap<const void *, unsigned> groupByKey;
  std::vector<TileGroup> tileGroups;
};

} // namespace kiln::lowering
