// The loads of a loop that need nothing but its counter, and so can be started early.
#pragma once

#include "dialect/Ops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::lowering {

/// A *fetch* is a load of memory that nothing writes, or a split tail around such loads.
struct Fetches {
  /// The fetches and all that works out where from, in the order of the loop's body. One fetch may
  /// say where from for another, as a table of pages does.
  llvm::SmallVector<mlir::Operation *> code;
  llvm::SmallVector<mlir::Value> results;

  static Fetches of(mlir::scf::ForOp loop);

  int64_t bytes() const;
};

} // namespace kiln::lowering
