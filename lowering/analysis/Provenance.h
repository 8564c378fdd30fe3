// Follows indices and masks back to what they are made from.
#pragma once

#include "lowering/analysis/IndexAnalysis.h"

namespace kiln::lowering {

/// Whether `value` is computed from a value for which `isSource` holds. The search passes through
/// operands and what a region yields, and not into loops' arguments.
bool isComputedFrom(mlir::Value value, llvm::function_ref<bool(mlir::Value)> isSource);

/// One of the conditions that all hold wherever a mask does.
struct Conjunct {
  mlir::Value condition;
  /// What takes the condition to the mask's shape, from the last step to the first.
  llvm::SmallVector<mlir::Operation *, 2> stretches = {};

  /// The facts of a value of the condition's shape, once it has the mask's.
  IndexFacts stretched(IndexFacts facts) const;
};

/// None for a null mask.
llvm::SmallVector<Conjunct> conjunctsOf(mlir::Value mask);

} // namespace kiln::lowering
