// What every function of the C ABI does at its edge.
#pragma once

#include "runtime/interface/Failure.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <algorithm>
#include <cstring>
#include <kiln/kiln_c.h>
#include <string>

namespace kiln::runtime {

/// Keeps the message for `kiln_last_error`. An error with no status of its own has `otherwise`.
kiln_status fail(llvm::Error error, kiln_status otherwise = KILN_ERROR_ARGUMENT);

inline kiln_status finish(llvm::Error error, kiln_status otherwise = KILN_ERROR_ARGUMENT) {
  return error ? fail(std::move(error), otherwise) : KILN_OK;
}

/// `output` may be null.
llvm::Error give(llvm::Expected<std::string> text, kiln_bytes *output);
llvm::Error giveLines(llvm::ArrayRef<std::string> lines, kiln_bytes *output);

/// The failure of a function that was given a null pointer that it needs.
kiln_status failOnNull(const char *function);

/// Refuses a list that cannot be there: a null one with items, or one so long that its count must
/// be a stray or negative number. It is inline since every launch runs it.
template <typename Item>
llvm::Error checkList(const char *function, const Item *items, size_t count) {
  constexpr size_t kMostItems = 1 << 16;
  if (count == 0 || (items && count < kMostItems)) [[likely]]
    return llvm::Error::success();
  return refuse(
      llvm::Twine(function) + " was given " + (items ? "" : "a null pointer and ") + "a count of " +
      llvm::Twine(count) +
      (items ? ", but a list has fewer than " + std::to_string(kMostItems) + " items" : ""));
}

/// `checkList`, for a list of which no item may be null.
llvm::Expected<llvm::ArrayRef<const char *>> readNames(const char *function,
                                                       const char *const *names, size_t count);

/// The sizes of a struct that opens with its own.
struct Sizes {
  size_t first; ///< In the first release that had it. No caller's is truly smaller.
  size_t known; ///< In this library.
};

/// Refuses a struct that sets a member which would be dropped: one that this library does not know,
/// or any if the caller has left `size` at 0.
llvm::Error checkMembers(const void *given, size_t size, Sizes sizes, const char *name);

/// A struct that opens with its size, from a caller that may be older or newer than this library.
/// A member that an older one lacks is zero. One that only a newer one has must be.
template <typename Struct>
llvm::Expected<Struct> readSized(const Struct *given, const char *name, size_t firstSize) {
  Struct whole{};
  if (!given)
    return whole;
  KILN_TRY(checkMembers(given, given->size, {firstSize, sizeof whole}, name));
  std::memcpy(&whole, given, std::min(given->size, sizeof whole));
  return whole;
}

llvm::Error refuseSize(const char *name, size_t size);

/// Fills as much of a struct as the caller's has.
template <typename Struct>
llvm::Error writeSized(Struct whole, Struct *wanted, const char *name) {
  if (wanted->size <= sizeof whole.size)
    return refuseSize(name, wanted->size);
  whole.size = wanted->size;
  std::memcpy(wanted, &whole, std::min(whole.size, sizeof whole));
  return llvm::Error::success();
}

llvm::Error giveCacheInfo(kiln_cache_info whole, const std::string &folder,
                          kiln_cache_info *wanted);

} // namespace kiln::runtime
