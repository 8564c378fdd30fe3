// Finds the steps, alignment and range of every value in a kernel.
#pragma once

#include "lowering/analysis/IndexFacts.h"

#include "llvm/ADT/DenseMap.h"

namespace kiln::lowering {

/// Runs when it is made, and knows nothing of values that are made later.
class IndexAnalysis {
public:
  explicit IndexAnalysis(ir::KernelOp kernel);

  const IndexFacts &operator[](mlir::Value value) const { return facts.at(value); }

  /// The outcome of a comparison, if it is the same for every element in every launch.
  std::optional<bool> decide(ir::CompareOp compare) const;

  /// Whether anything is claimed of such an operation's results. A test holds each that has a rule
  /// against brute force, and fails if it has no way to make one.
  static bool hasRuleFor(mlir::OperationName name);

private:
  void visit(mlir::Block &block);
  void visitControlFlow(mlir::Operation *op);
  IndexFacts infer(mlir::OpResult result) const;
  void set(mlir::Value value, IndexFacts known);
  /// Makes the facts of a loop's arguments hold of `incoming` too.
  void admit(mlir::ValueRange arguments, mlir::ValueRange incoming, bool isBackEdge);
  bool isBelow(mlir::Value lower, mlir::Value upper) const;
  std::optional<int64_t> marginBetween(mlir::Value lower, mlir::Value upper) const;

  llvm::DenseMap<mlir::Value, IndexFacts> facts;
  bool changed = false;
  bool givenUpOnLoops = false;
};

} // namespace kiln::lowering
