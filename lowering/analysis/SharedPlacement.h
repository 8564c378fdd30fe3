// Where each buffer would lie in shared memory, and how much room that leaves for more.
#pragma once

#include "dialect/Ops.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace kiln::lowering {

/// A linear scan of one space. Each buffer takes the lowest gap that it fits, which keeps the total
/// small; the price is a barrier wherever one reuses another's bytes.
class SharedPlacement {
public:
  SharedPlacement(ir::KernelOp kernel, ir::Space space);

  /// The end of the highest buffer that lives while `op`, or anything within it, runs.
  unsigned topDuring(mlir::Operation *op) const { return tops.lookup(op); }

  llvm::MapVector<ir::SharedAllocOp, unsigned> offsets; ///< In the order of the program.
  unsigned total = 0;
  unsigned alignment = support::kMaxAccessBytes; ///< Of the space's own start.

private:
  unsigned visit(mlir::Operation *op);
  void place(ir::SharedAllocOp alloc);

  ir::Space space;
  std::map<unsigned, unsigned> endByStart; ///< Of the live buffers.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<unsigned, 2>> freedAfter;
  llvm::DenseMap<mlir::Operation *, unsigned> tops;
};

/// An exchange of any size can pass through this much, in rounds, so products always leave it free.
inline constexpr unsigned kLeastExchangeBytes = 2 << 10;

/// The operands of products may fill nearly all of shared memory. What comes after them asks this.
class SharedRoom {
public:
  SharedRoom(ir::KernelOp kernel, const support::Machine &machine);

  /// Of a block with one team, while `op` runs.
  unsigned usedDuring(mlir::Operation *op) const;
  /// How many blocks an SM has room for, up to a few.
  unsigned blocksPerSm() const;
  /// What `op` can add and still leave room for that many.
  unsigned freeDuring(mlir::Operation *op) const;
  /// The machine, with no larger exchanges than suit `op`.
  support::Machine machineFor(mlir::Operation *op) const;

private:
  ir::KernelOp kernel;
  const support::Machine &machine;
  const bool hasProducts;
  const SharedPlacement team, program;
};

} // namespace kiln::lowering
