// What operations do to the memory that a program's threads share, from the effects they declare.
#pragma once

#include "lowering/analysis/Hazards.h"

namespace kiln::lowering {

/// An effect on some bytes of shared memory. Any thread may touch any of them.
struct SharedEffect {
  ir::Space space;
  unsigned start;
  unsigned end;
  bool writes;
  /// The buffer, if its own operations keep their accesses to it in order, as a ring's do.
  mlir::Operation *ordered = nullptr;

  bool conflictsWith(const SharedEffect &other) const {
    return (writes || other.writes) && space == other.space && start < other.end &&
           other.start < end && (!ordered || ordered != other.ordered);
  }
};

/// Loads from tensors that nothing writes are left out.
struct Effects {
  llvm::SmallVector<TensorEffect, 2> onTensors;
  llvm::SmallVector<SharedEffect, 2> onShared;

  /// Emits an error, and is empty, if `op` does not say what it touches. Nothing is assumed of it.
  static std::optional<Effects> of(mlir::Operation *op);

  void add(const Effects &other) {
    onTensors.append(other.onTensors);
    onShared.append(other.onShared);
  }
};

} // namespace kiln::lowering
