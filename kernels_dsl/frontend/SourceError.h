// The error for a fault at a place in a source file.
#pragma once

#include "llvm/Support/Error.h"

#include <string>

namespace kiln::frontend {

/// Its text is ready to print: `file:line:column: error: ...`, the line, a caret and any notes.
class SourceError : public llvm::ErrorInfo<SourceError> {
public:
  static inline char ID = 0;

  SourceError(llvm::StringRef name, std::string text) : diagnostic(name), text(std::move(text)) {}

  /// The diagnostic's name in Diagnostics.def.
  llvm::StringRef name() const { return diagnostic; }

  void log(llvm::raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

private:
  llvm::StringRef diagnostic;
  std::string text;
};

} // namespace kiln::frontend
