#include "tools/tensorfile/OutputFile.h"

#include "tools/tensorfile/FileError.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <random>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace kiln::tensorfile {

namespace fs = llvm::sys::fs;

OutputFile::OutputFile(std::string name) : path(std::move(name)), destination(path) {
  fs::file_status existing;
  const bool exists = !fs::status(path, existing);
  if (exists && !fs::is_regular_file(existing)) {
    check(fs::openFileForWrite(path, descriptor, fs::CD_OpenExisting));
    return;
  }
  if (llvm::SmallString<128> real; exists && !fs::real_path(path, real))
    destination = std::string(real);

  llvm::SmallString<128> sibling = llvm::sys::path::parent_path(destination);
  llvm::sys::path::append(sibling, ".kiln-" + llvm::utohexstr(std::random_device()()) + ".tmp");
  check(fs::openFileForWrite(sibling, descriptor, fs::CD_CreateNew));
  temporary = std::string(sibling);
  llvm::sys::RemoveFileOnSignal(temporary);
  if (exists)
    ::fchmod(descriptor, existing.permissions()); // Not every file system has them.
}

OutputFile::~OutputFile() {
  ::close(descriptor);
  if (!temporary.empty()) {
    ::unlink(temporary.c_str());
    llvm::sys::DontRemoveFileOnSignal(temporary);
  }
}

void OutputFile::writeAt(uint64_t offset, std::span<const std::byte> bytes) {
  // A pipe cannot seek, and need not if it is written in order.
  if (offset != position && ::lseek(descriptor, offset, SEEK_SET) < 0)
    check(llvm::errnoAsErrorCode());
  position = offset;
  while (!bytes.empty()) {
    const ssize_t written =
        llvm::sys::RetryAfterSignal(-1, ::write, descriptor, bytes.data(), bytes.size());
    if (written < 0)
      check(llvm::errnoAsErrorCode());
    position += written;
    bytes = bytes.subspan(written);
  }
}

void OutputFile::commit() {
  if (temporary.empty())
    return;
  // Some file systems report a full disk only here.
  if (::fsync(descriptor) != 0 && errno != EINVAL)
    check(llvm::errnoAsErrorCode());
  check(fs::rename(temporary, destination));
  llvm::sys::DontRemoveFileOnSignal(std::exchange(temporary, ""));
}

void OutputFile::check(std::error_code code) const {
  if (code)
    throw FileError(path, "write", code);
}

} // namespace kiln::tensorfile
