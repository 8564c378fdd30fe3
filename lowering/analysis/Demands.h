// What a program asks of the machine, as far as that is known before its warps and layouts.
#pragma once

#include "lowering/analysis/Recomputable.h"

namespace kiln::lowering {

/// Of a whole tile, or a scalar.
int64_t bytesOf(mlir::Value value);

/// Each figure is for all of a program's threads together. A loop counts as one iteration, and a
/// branch as its heavier side.
struct Demands {
  int64_t largestTile = 1; ///< In elements.
  int64_t largestLoad = 0; ///< In elements.
  int64_t bytesLoaded = 0;
  int64_t bytesStored = 0;
  int64_t instructions = 0; ///< Of arithmetic.
  /// The most bytes of tiles that must be in registers at once: register pressure.
  int64_t bytesLive = 0;
  bool hasLoops = false;
  bool reduces = false; ///< Or scans.
};

class DemandMeter {
public:
  explicit DemandMeter(ir::KernelOp kernel) : recomputable(kernel) {}

  /// Of all that is within the kernel, or one of its loops or branches.
  Demands within(mlir::Operation *op) const;

private:
  Demands measure(mlir::Block &block) const;
  Demands measure(mlir::Operation *op) const;
  mlir::Value heldFor(mlir::Value value) const;

  const RecomputableTiles recomputable;
};

} // namespace kiln::lowering
