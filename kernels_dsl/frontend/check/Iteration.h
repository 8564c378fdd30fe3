// One pass through a loop's body, with the jumps that may end it. All kinds of loop share this.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

/// It is the current frame's innermost loop for as long as it lives.
struct Loop {
  struct Variable {
    llvm::StringRef name;
    Slot slot;
    Slot copy; ///< Its value at the jump that ends this iteration.
  };

  /// `counter` is the variable of a `for`.
  Loop(Context &context, llvm::StringRef place, const ast::Block &body, llvm::StringRef counter);
  Loop(const Loop &) = delete;
  Loop &operator=(const Loop &) = delete;
  ~Loop();

  /// Checks the body once. After it, variables are as the next iteration will find them.
  llvm::Error iterate();
  /// Ends the iteration on the current path.
  void jump();

  Context &context;
  const llvm::StringRef place;
  const ast::Block &body;
  Loop *const outer;
  /// True on a path that has not met `break`.
  const Slot unbroken;
  /// All that the body may assign.
  std::vector<Variable> variables;
  bool hasBreak = false;
};

} // namespace kiln::frontend
