// Whether two threads of one program could touch the same element of a tensor out of order.
#pragma once

#include "lowering/analysis/IndexAnalysis.h"

namespace kiln::lowering {

/// An operation's effect on a tensor.
struct TensorEffect {
  mlir::Operation *op;
  ir::ViewOp view;
  bool writes;
};

/// Whether two views may be of the same memory.
bool mayAlias(ir::ViewOp a, ir::ViewOp b);

/// Whether `op` is a load from a tensor that nothing writes, and so may pass any other operation.
bool isInvariantLoad(mlir::Operation *op);

class HazardAnalysis {
public:
  explicit HazardAnalysis(ir::KernelOp kernel);

  /// Whether two effects need a barrier between them. With `loop`, they are in different iterations
  /// of it.
  bool conflict(TensorEffect first, TensorEffect second, mlir::Operation *loop) const;
  /// The same, for effects that are in different threads whatever their layouts.
  bool mayMeet(TensorEffect first, TensorEffect second, mlir::Operation *loop) const;
  /// Whether no element of one index equals any of another, with `loop` as above.
  bool areDisjoint(mlir::Value first, mlir::Value second, mlir::Operation *loop) const;

private:
  bool takeTurns(const IndexFacts &a, const IndexFacts &b, mlir::Operation *loop) const;
  bool areEqual(mlir::Value first, mlir::Value second, mlir::Operation *loop) const;
  bool isOneToOne(ir::AccessOpInterface access) const;
  bool keepsThreads(ir::AccessOpInterface first, ir::AccessOpInterface second,
                    mlir::Operation *loop) const;

  const IndexAnalysis &indexAnalysis() const;
  const IndexFacts &factsOf(mlir::Value value) const { return indexAnalysis()[value]; }

  ir::KernelOp kernel;
  /// Made on first use, since most kernels touch no tensor twice.
  mutable std::optional<IndexAnalysis> analysis;
  unsigned warpBits;
};

} // namespace kiln::lowering
