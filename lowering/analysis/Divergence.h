// Which values differ from one program of a launch to another. This is uniformity analysis.
#pragma once

#include "dialect/Ops.h"

#include "llvm/ADT/DenseSet.h"

namespace kiln::lowering {

/// A value *diverges* if it depends on the program's place in the grid, or is loaded in a branch
/// whose condition does.
class Divergence {
public:
  explicit Divergence(ir::KernelOp kernel);

  bool contains(mlir::Value value) const { return values.contains(value); }
  /// False for a grid of one program.
  bool isAny() const { return !values.empty(); }

  /// Whether several programs could run as one, with masks and selects for the branches on which
  /// they part. That takes loops that every program runs alike, and no message or check.
  bool allowsLockStep() const { return isLockStep; }

private:
  void follow(mlir::OpOperand &use);

  llvm::DenseSet<mlir::Value> values;
  llvm::SmallVector<mlir::Value> pending;
  bool isLockStep;
};

} // namespace kiln::lowering
