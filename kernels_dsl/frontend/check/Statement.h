// Executes statements. Loops and the header's statements have files of their own.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

/// `atEnd` runs as one more statement would: only on the paths that get that far.
llvm::Error executeBlock(Context &context, const ast::Block &block,
                         llvm::function_ref<void()> atEnd = {});

/// Runs `body` on the paths where `flag` is true. The others have jumped.
llvm::Error unlessJumped(Context &context, llvm::StringRef place, Slot flag,
                         llvm::function_ref<llvm::Error()> body);

void leaveFunction(Scope &scope, Value result);

// Loop.cpp
llvm::Error execute(Context &context, const ast::For &node, llvm::StringRef text);
llvm::Error execute(Context &context, const ast::While &node, llvm::StringRef text);

// Iteration.cpp
llvm::Error execute(Context &context, const ast::Break &node, llvm::StringRef text);
llvm::Error execute(Context &context, const ast::Continue &node, llvm::StringRef text);

// Assert.cpp
llvm::Error execute(Context &context, const ast::Assert &node, llvm::StringRef text);

// Directive.cpp
llvm::Error execute(Context &context, const ast::Directive &node, llvm::StringRef text);

} // namespace kiln::frontend
