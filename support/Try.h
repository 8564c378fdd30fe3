// Passes a failure up to the caller, in the midst of an expression.
#pragma once

#include "llvm/Support/Error.h"

namespace kiln::support::detail {

inline bool failed(llvm::Error &error) { return static_cast<bool>(error); }
inline llvm::Error takeError(llvm::Error &error) { return std::move(error); }
inline void takeValue(llvm::Error &) {}

template <typename T>
bool failed(llvm::Expected<T> &result) {
  return !result;
}
template <typename T>
llvm::Error takeError(llvm::Expected<T> &result) {
  return result.takeError();
}
template <typename T>
T takeValue(llvm::Expected<T> &result) {
  return std::move(*result);
}

} // namespace kiln::support::detail

/// The value of an `llvm::Expected`, or nothing for an `llvm::Error`; a failure is returned from
/// the enclosing function. It is a statement expression, which GCC and Clang both have.
#define KILN_TRY(...)                                                                              \
  __extension__({                                                                                  \
    auto tried = (__VA_ARGS__);                                                                    \
    if (::kiln::support::detail::failed(tried))                                                    \
      return ::kiln::support::detail::takeError(tried);                                            \
    ::kiln::support::detail::takeValue(tried);                                                     \
  })
