// Works out some of a loop's values for another iteration than the running one.
#pragma once

#include "dialect/ControlFlow.h"
#include "dialect/TileBuilder.h"

#include "mlir/IR/IRMapping.h"

namespace kiln::lowering {

/// The operations of a loop's body that lead from its counter to some values: a backward slice.
class CounterSlice {
public:
  /// Empty if the values depend on what the loop carries, or on memory that the kernel writes.
  static std::optional<CounterSlice> of(mlir::scf::ForOp loop, mlir::ValueRange values);

  /// Repeats them for the iteration with this counter, which must be one that the loop makes.
  mlir::IRMapping build(ir::TileBuilder &builder, mlir::Value counter) const;
  /// The same in two parts, of which the first is its loads and what they need.
  mlir::IRMapping buildLoads(ir::TileBuilder &builder, mlir::Value counter) const;
  void buildRest(ir::TileBuilder &builder, mlir::IRMapping &values) const;

private:
  mlir::Value loopCounter;
  llvm::SmallVector<mlir::Operation *> loads, rest; ///< Each from last to first.
};

/// The values that `op`, or anything within it, takes from outside.
llvm::SmallVector<mlir::Value> valuesUsedBy(mlir::Operation *op);

/// Whether `counter + distance` is below `end`, given that `counter` is. Nothing wraps.
mlir::Value staysBelow(ir::TileBuilder &builder, mlir::Value counter, mlir::Value distance,
                       mlir::Value end);

} // namespace kiln::lowering
