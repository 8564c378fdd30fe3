// The values that a run-time loop passes from one iteration to the next, and to the code after it.
#pragma once

#include "kernels_dsl/frontend/check/Iteration.h"

#include "mlir/IR/Builders.h"

namespace kiln::frontend {

/// The body is checked once, so a variable keeps the type that it has before the loop. If the body
/// gives it another, that is an error only where the next iteration, or later code, uses it.
class Carried {
public:
  /// Whether the loop's results have the types that it carries, or hold one for each way.
  enum class Results : uint8_t { AsCarried, AreTiles };

  /// Emits the constants that variables start from.
  explicit Carried(Loop &loop, Results results = Results::AsCarried);

  /// Adds an argument to `block` for each of `initial`, and binds the variables to them.
  void bindTo(mlir::Block &block);
  /// Checks the body, after `bindTo`, and fills `next` and `again`.
  llvm::Error iterate();
  /// Gives variables their values after the loop.
  void finish(llvm::ArrayRef<mlir::Value> results);

  /// `iterate` may add to this, and the body does not read what it adds.
  llvm::SmallVector<mlir::Value> initial;
  llvm::SmallVector<mlir::Value> next;
  /// Whether the iteration ended with neither `break` nor `return`. Null if it always does.
  mlir::Value again;
  bool mayReturn = false;

private:
  llvm::Error passOn(const Loop::Variable &variable, const Value &original, const Binding &start);
  void passOnReturn();

  /// A slot's binding after the loop. Its run-time values are the results from `position` on.
  struct Outcome {
    Slot slot;
    Binding binding;
    size_t position = 0;
  };

  Loop &loop;
  Context &context;
  Scope &scope;
  const Results resultTypes;
  const unsigned bit;
  const mlir::OpBuilder::InsertPoint outside;
  /// For each of the loop's variables: its value before the loop, and as an iteration starts.
  Values originals;
  std::vector<Binding> starts;
  std::vector<Outcome> outcomes;
};

} // namespace kiln::frontend
