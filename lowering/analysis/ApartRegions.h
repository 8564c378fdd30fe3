// The code that a program's teams go through each in its own way: spread loops, and whatever later
// passes peel off them. There a barrier holds one team, and every team writes to tensors.
#pragma once

#include "dialect/Ops.h"

namespace kiln::lowering {

class ApartRegions {
public:
  explicit ApartRegions(ir::KernelOp kernel);

  /// Whether `op` is a loop or a branch at which teams part.
  bool startsAt(mlir::Operation *op) const { return starts.contains(op); }
  /// The one that holds `op`. Null where teams are in step.
  mlir::Operation *around(mlir::Operation *op) const;

private:
  llvm::DenseSet<mlir::Operation *> starts;
};

} // namespace kiln::lowering
