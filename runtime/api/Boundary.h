// What every function of the C ABI does at its edge.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <algorithm>
#include <cstring>
#include <kiln/kiln_c.h>

namespace kiln::runtime {

/// Keeps the message for `kiln_last_error`. An error with no status of its own has `otherwise`.
kiln_status fail(llvm::Error error, kiln_status otherwise = KILN_ERROR_ARGUMENT);

inline kiln_status finish(llvm::Error error, kiln_status otherwise = KILN_ERROR_ARGUMENT) {
  return error ? fail(std::move(error), otherwise) : KILN_OK;
}

kiln_bytes toBytes(llvm::StringRef text);
/// `output` may be null.
llvm::Error give(llvm::Expected<std::string> text, kiln_bytes *output);

/// The failure of a function that was given a null pointer that it needs.
kiln_status failOnNull(const char *function);

/// Refuses a struct of `size` bytes unless all that follow the first `known` are zero.
llvm::Error checkUnknownMembers(const void *given, size_t size, size_t known, const char *name);

/// A struct that opens with its size, from a caller that may be older or newer than this library.
/// A member that an older one lacks is zero. One that only a newer one has must be.
template <typename Struct>
llvm::Expected<Struct> readSized(const Struct *given, const char *name) {
  Struct whole{};
  if (!given)
    return whole;
  if (llvm::Error error = checkUnknownMembers(given, given->size, sizeof whole, name))
    return error;
  std::memcpy(&whole, given, std::min(given->size, sizeof whole));
  return whole;
}

template <typename Struct>
void writeSized(Struct whole, Struct *wanted) {
  whole.size = wanted->size;
  std::memcpy(wanted, &whole, std::min(whole.size, sizeof whole));
}

} // namespace kiln::runtime
