#include "runtime/api/Boundary.h"

#include "support/CompilerBug.h"
#include "support/SourceFault.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstdlib>

namespace kiln::runtime {
namespace {

thread_local std::string lastError;

} // namespace

kiln_status fail(llvm::Error error, kiln_status otherwise) {
  kiln_status status = otherwise;
  lastError.clear();
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &info) {
    lastError += (lastError.empty() ? "" : "\n") + info.message();
    if (info.isA<support::CompilerBug>())
      status = KILN_ERROR_BUG;
    else if (info.isA<support::SourceFault>())
      status = KILN_ERROR_SOURCE;
    else if (info.isA<Failure>())
      status = static_cast<const Failure &>(info).status;
  });
  return status;
}

llvm::Error give(llvm::Expected<std::string> text, kiln_bytes *output) {
  if (!text || !output)
    return text.takeError();
  auto *data = static_cast<char *>(std::malloc(text->size() + 1));
  if (!data)
    return systemFailure(llvm::formatv("cannot allocate {0} bytes for the result", text->size()));
  std::memcpy(data, text->c_str(), text->size() + 1);
  *output = {data, text->size()};
  return llvm::Error::success();
}

llvm::Error giveLines(llvm::ArrayRef<std::string> lines, kiln_bytes *output) {
  std::string text;
  for (const std::string &line : lines)
    text += line + "\n";
  return give(std::move(text), output);
}

llvm::Expected<llvm::ArrayRef<const char *>> readNames(const char *function,
                                                       const char *const *names, size_t count) {
  KILN_TRY(checkList(function, names, count));
  if (llvm::is_contained(llvm::ArrayRef(names, count), nullptr))
    return refuse(llvm::Twine(function) + " was given a null pointer");
  return llvm::ArrayRef(names, count);
}

llvm::Error refuseSize(const char *name, size_t size) {
  return refuse(llvm::formatv("{0} has the size {1}; set it to the struct's sizeof", name, size));
}

llvm::Error checkMembers(const void *given, size_t size, Sizes sizes, const char *name) {
  // No struct will grow to this, so the caller has not set the size.
  constexpr size_t kLargestStruct = 4096;
  const llvm::StringRef bytes(static_cast<const char *>(given), size == 0 ? sizes.first : size);
  if (size > kLargestStruct ||
      (size == 0 && bytes.find_first_not_of('\0') != llvm::StringRef::npos))
    return refuseSize(name, size);
  if (const size_t offset = bytes.find_first_not_of('\0', sizes.known);
      offset != llvm::StringRef::npos)
    return refuse(llvm::formatv("{0} sets a member at byte {1}, but Kiln {2} knows only the first "
                                "{3} bytes; the program was built for a later Kiln",
                                name, offset, KILN_VERSION, sizes.known));
  return llvm::Error::success();
}

llvm::Error giveCacheInfo(kiln_cache_info whole, const std::string &folder,
                          kiln_cache_info *wanted) {
  if (wanted->size >= offsetof(kiln_cache_info, entries)) // Else nobody could free the folder.
    KILN_TRY(give(folder, &whole.folder));
  return writeSized(whole, wanted, "kiln_cache_info");
}

kiln_status failOnNull(const char *function) {
  return fail(refuse(llvm::Twine(function) + " was given a null pointer"));
}

} // namespace kiln::runtime

const char *kiln_last_error() { return kiln::runtime::lastError.c_str(); }

const char *kiln_version() { return KILN_VERSION; }

void kiln_bytes_free(kiln_bytes bytes) { std::free(bytes.data); }
