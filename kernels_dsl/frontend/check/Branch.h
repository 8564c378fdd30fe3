// Checks two paths, and merges what each has assigned.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

using Path = llvm::function_ref<llvm::Error()>;

inline llvm::Error doNothing() { return llvm::Error::success(); }

/// Under a constant condition only one path is checked. Otherwise this emits an `scf.if` with a
/// result for all that differs; Simplify.h drops those that prove needless.
llvm::Error branch(Context &context, llvm::StringRef place, const Value &condition, Path ifTrue,
                   Path ifFalse);

/// Checks `body` with the builder at the end of `block`, and returns what it assigned.
llvm::Expected<Changes> checkInBlock(Context &context, llvm::StringRef place, mlir::Block &block,
                                     Path body);

} // namespace kiln::frontend
