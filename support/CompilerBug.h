// Keeps Kiln's own faults apart from its users'.
#pragma once

#include "llvm/Support/Error.h"

#include <string>

namespace kiln::support {

/// A failure that no input should be able to cause. Any other `llvm::Error` is the user's to mend.
class CompilerBug : public llvm::ErrorInfo<CompilerBug> {
public:
  static inline char ID = 0;

  explicit CompilerBug(const llvm::Twine &what) : what(what.str()) {}

  void log(llvm::raw_ostream &os) const override {
    os << "this is a bug in Kiln, not in your kernel: " << what;
  }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

private:
  std::string what;
};

} // namespace kiln::support
