// The kind of error that a kernel's author can mend.
#pragma once

#include "llvm/Support/Error.h"

#include <string>

namespace kiln::support {

/// Its text is ready to print, and starts with the place: `file:line:column: error: ...`.
class SourceFault : public llvm::ErrorInfo<SourceFault> {
public:
  static inline char ID = 0;

  explicit SourceFault(std::string text) : text(std::move(text)) {}

  void log(llvm::raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

private:
  std::string text;
};

} // namespace kiln::support
