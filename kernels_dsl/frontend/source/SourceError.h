// The error for a fault at a place in a source file.
#pragma once

#include "kernels_dsl/frontend/source/Diagnostics.h"

#include "llvm/Support/Error.h"

#include <string>

namespace kiln::frontend {

/// Its text is ready to print: `file:line:column: error: ...`, the line, a caret and any notes.
class SourceError : public llvm::ErrorInfo<SourceError> {
public:
  static inline char ID = 0;

  SourceError(Diag diag, std::string text) : diag(diag), text(std::move(text)) {}

  /// Whether a `require` rules this specialisation out. The source may be right for others.
  bool isUnmetRequirement() const { return diag == Diag::FalseRequirement; }
  /// Whether a tile needs more warps than the schedule has.
  bool needsMoreWarps() const { return diag == Diag::TooFewWarps; }

  void log(llvm::raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

private:
  Diag diag;
  std::string text;
};

} // namespace kiln::frontend
