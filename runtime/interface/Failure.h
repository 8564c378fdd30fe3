// Errors that know which status the public API gives them.
#pragma once

#include "support/Try.h"

#include "llvm/Support/Error.h"

#include <kiln/kiln_c.h>
#include <string>

namespace kiln::runtime {

class Failure : public llvm::ErrorInfo<Failure> {
public:
  static inline char ID = 0;

  Failure(kiln_status status, const llvm::Twine &what) : status(status), what(what.str()) {}

  void log(llvm::raw_ostream &os) const override { os << what; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

  kiln_status status;

private:
  std::string what;
};

/// The caller's arguments are wrong.
inline llvm::Error refuse(const llvm::Twine &what) {
  return llvm::make_error<Failure>(KILN_ERROR_ARGUMENT, what);
}

/// The driver, the device or the operating system failed.
inline llvm::Error systemFailure(const llvm::Twine &what) {
  return llvm::make_error<Failure>(KILN_ERROR_SYSTEM, what);
}

/// Gives `status` to an error that is only a message.
inline llvm::Error withStatus(kiln_status status, llvm::Error error) {
  return llvm::handleErrors(std::move(error), [&](const llvm::StringError &plain) {
    return llvm::make_error<Failure>(status, plain.message());
  });
}

} // namespace kiln::runtime
