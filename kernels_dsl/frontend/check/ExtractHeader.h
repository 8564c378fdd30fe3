// Turns the IR of a kernel's header into the program that the host runs, so both mean the same.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"
#include "support/Header.h"

namespace kiln::frontend {

/// What the checker gathers on its way through a header.
struct HeaderParts {
  struct Requirement {
    mlir::Operation *op;
    llvm::StringRef text; ///< In the kernel itself: the condition, or the call that holds it.
    std::string message;
    std::vector<Operand> witnesses; ///< The run-time scalars that the condition names.
  };

  /// Arithmetic up to here is the signature's, which the host has done already.
  mlir::Operation *signatureEnd = nullptr;
  std::vector<Requirement> requirements;
  bool hasSchedule = false;
  support::Header result;
};

/// Fills `context.header->result` from the operations up to `grid`, which `text` declared.
llvm::Error extractHeader(Context &context, mlir::Operation *grid, llvm::StringRef text);

} // namespace kiln::frontend
