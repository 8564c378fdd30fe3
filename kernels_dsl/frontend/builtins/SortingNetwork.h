// Batcher's bitonic network, as `take`s by constant indices and selects. Layouts later decide
// whether a step's partner is in a register, in a lane or in another warp.
#pragma once

#include "kernels_dsl/frontend/builtins/SortKeys.h"

namespace kiln::frontend {

/// Works along the middle axis of tiles of three. A *run* is an aligned stretch of that axis.
class SortingNetwork {
public:
  static constexpr int64_t kAxis = 1;

  explicit SortingNetwork(ir::TileBuilder &builder) : builder(builder) {}

  Keys sortRuns(Keys keys, int64_t run, bool descends);
  /// Sorts runs that are bitonic: each rises and then falls, or the reverse.
  Keys mergeRuns(Keys keys, int64_t run, bool descends);
  /// The `count` largest keys, descending.
  Keys largest(Keys keys, int64_t count);

  Keys larger(const Keys &a, const Keys &b) { return select(isLess(a, b), b, a); }

  /// Each element's position along the axis, as `i32`, in a tile shaped like `like`.
  mlir::Value positionsIn(mlir::Value like);
  /// `index` has any integer type.
  mlir::Value take(mlir::Value tile, mlir::Value index);

private:
  /// At each position, the key at that position XOR `flipped`.
  Keys partners(const Keys &keys, int64_t flipped);
  /// One step: orders each key and its partner.
  Keys exchange(const Keys &keys, int64_t flipped, bool descends);
  mlir::Value isLess(const Keys &a, const Keys &b);
  Keys select(mlir::Value condition, const Keys &ifTrue, const Keys &ifFalse);

  ir::TileBuilder &builder;
};

} // namespace kiln::frontend
