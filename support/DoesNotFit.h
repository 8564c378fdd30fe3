// The error for a kernel that is right, but too large for its machine or its schedule.
#pragma once

#include "llvm/Support/Error.h"

#include <string>

namespace kiln::support {

/// Its text starts with the place in the source, as the front end's errors do.
class DoesNotFit : public llvm::ErrorInfo<DoesNotFit> {
public:
  static inline char ID = 0;

  explicit DoesNotFit(std::string text) : text(std::move(text)) {}

  void log(llvm::raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

private:
  std::string text;
};

} // namespace kiln::support
