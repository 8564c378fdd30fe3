// The error for a fault at a place in a source file.
#pragma once

#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "support/SourceFault.h"

namespace kiln::frontend {

/// Its text goes on to show the line, a caret and any notes.
class SourceError : public llvm::ErrorInfo<SourceError, support::SourceFault> {
public:
  static inline char ID = 0;

  SourceError(Diag diag, std::string text) : ErrorInfo(std::move(text)), diag(diag) {}

  /// Whether a `require` rules this specialisation out. The source may be right for others.
  bool isUnmetRequirement() const { return diag == Diag::FalseRequirement; }
  /// Whether a tile needs more warps than the schedule has.
  bool needsMoreWarps() const { return diag == Diag::TooFewWarps; }

private:
  Diag diag;
};

} // namespace kiln::frontend
