#include "runtime/api/Boundary.h"

#include "runtime/interface/Failure.h"
#include "runtime/jit/SourceModule.h"
#include "support/CompilerBug.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemAlloc.h"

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
    else if (isSourceError(info))
      status = KILN_ERROR_SOURCE;
    else if (info.isA<Failure>())
      status = static_cast<const Failure &>(info).status;
  });
  return status;
}

kiln_bytes toBytes(llvm::StringRef text) {
  auto *data = static_cast<char *>(llvm::safe_malloc(text.size() + 1));
  *std::copy(text.begin(), text.end(), data) = 0;
  return {data, text.size()};
}

llvm::Error give(llvm::Expected<std::string> text, kiln_bytes *output) {
  if (text && output)
    *output = toBytes(*text);
  return text.takeError();
}

llvm::Error checkUnknownMembers(const void *given, size_t size, size_t known, const char *name) {
  // No struct will grow to this, so the caller has not set the size.
  constexpr size_t kLargestStruct = 4096;
  if (size > kLargestStruct)
    return refuse(llvm::formatv("{0} has the size {1}; set it to the struct's sizeof", name, size));
  for (size_t offset = known; offset < size; ++offset)
    if (static_cast<const char *>(given)[offset] != 0)
      return refuse(
          llvm::formatv("{0} sets a member at byte {1}, but Kiln {2} knows only the first "
                        "{3} bytes; the program was built for a later Kiln",
                        name, offset, KILN_VERSION, known));
  return llvm::Error::success();
}

kiln_status failOnNull(const char *function) {
  return fail(refuse(llvm::Twine(function) + " was given a null pointer"));
}

} // namespace kiln::runtime

const char *kiln_last_error() { return kiln::runtime::lastError.c_str(); }

const char *kiln_version() { return KILN_VERSION; }

void kiln_bytes_free(kiln_bytes bytes) { std::free(bytes.data); }
