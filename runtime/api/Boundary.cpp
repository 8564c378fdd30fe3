#include "runtime/api/Boundary.h"

#include "kernels_dsl/frontend/SourceError.h"
#include "runtime/Failure.h"
#include "support/CompilerBug.h"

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
    else if (info.isA<frontend::SourceError>())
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

kiln_status failOnNull(const char *function) {
  return fail(refuse(llvm::Twine(function) + " was given a null pointer"));
}

} // namespace kiln::runtime

const char *kiln_last_error() { return kiln::runtime::lastError.c_str(); }

const char *kiln_version() { return KILN_VERSION; }

void kiln_bytes_free(kiln_bytes bytes) { std::free(bytes.data); }
