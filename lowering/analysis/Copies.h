// Which accesses a copy engine can make, between a tensor and panels in shared memory.
#pragma once

#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/analysis/Recomputable.h"
#include "lowering/layout/Panels.h"

namespace kiln::lowering {

/// What stands in the way of something, in words for the kernel's author. Empty if nothing does.
using Obstacle = llvm::StringRef;

/// Whether `cp.async` can make a load of two axes; see `kiln.fetch`.
Obstacle whyNotInChunks(ir::AccessOpInterface access, const Panels &panels,
                        const IndexAnalysis &analysis);

/// The conditions of a copy's mask that may change within 16 bytes.
llvm::SmallVector<mlir::Value> testsWithinChunks(ir::FetchOp fetch, const IndexAnalysis &analysis);

/// An access that the TMA can make.
struct Box {
  llvm::SmallVector<unsigned> axes; ///< As in a `TensorMap`.
  Obstacle obstacle = {};

  static Box match(ir::AccessOpInterface access, const Panels &panels,
                   const IndexAnalysis &analysis, const RecomputableTiles &recomputable);

  /// With pieces of one line by `rows`.
  ir::TensorMapAttr map(ir::ViewOp view, const Panels &panels, int64_t rows) const;
};

} // namespace kiln::lowering
