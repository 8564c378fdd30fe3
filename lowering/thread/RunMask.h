// The mask of one run, in the forms that a wide access asks about.
#pragma once

#include "lowering/thread/ThreadBuilder.h"

namespace kiln::lowering {

/// A mask has a condition for each element, but most are conjunctions of two simple kinds: those
/// that a run's elements share, and bounds, which hold on one side of some place in the run. Either
/// answers for the whole run in an instruction or two, and the elements' own tests go unused.
class RunMask {
public:
  /// Some successive elements of a run. Like all numbers of elements here, these are `i32`.
  struct Part {
    mlir::Value begin, end;
  };

  /// Takes the condition of each element, in the order of memory. They are null if there is no
  /// mask.
  RunMask(ThreadBuilder &builder, const Values &conditions);

  /// Whether every element is wanted. Null stands for true.
  mlir::Value all() const;
  /// False only if no element is wanted. Null stands for true.
  mlir::Value some() const;
  /// For each of `count` places, whether it holds a wanted element of `part`, where the run starts
  /// at place `start`. These are new tests, which cost nothing outside the branch that they are
  /// built in.
  Values each(Part part, mlir::Value start, unsigned count) const;
  Part whole() const;
  /// How many elements are wanted, given that none of them follows one that is not.
  mlir::Value prefixLength() const;
  /// Whether some elements could be wanted and others not.
  bool canSplit() const { return !bounds.empty() || !others.empty(); }

private:
  /// It holds of element `i` where `first + i < limit`, or else where that is false.
  struct Bound {
    int64_t first;
    mlir::Value limit;
    bool holdsBelow;
    mlir::Value hardest, easiest; ///< The conditions at the run's two ends.
  };

  static std::optional<Bound> asBound(const Values &conditions);
  void add(const Values &conditions, unsigned depth);
  /// What the shared condition and the bounds leave of `part`.
  Part narrowed(Part part) const;

  ThreadBuilder &builder;
  unsigned length;
  mlir::Value shared;
  llvm::SmallVector<Bound, 2> bounds;
  llvm::SmallVector<Values, 0> others;
};

} // namespace kiln::lowering
