#include "tools/tensorfile/OutputFile.h"

#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/Inputs.h"
#include "tools/tensorfile/Temporaries.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <algorithm>
#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <random>
#include <sys/stat.h>
#include <unistd.h>

namespace kiln::tensorfile {
namespace {

namespace fs = llvm::sys::fs;
using Path = std::filesystem::path;

/// The folder /proc/PID/fd, if `path` is in one and so names a descriptor. Otherwise empty.
Path descriptorFolderOf(const Path &path) {
  std::error_code ignored;
  const Path folder = std::filesystem::canonical("." / path.parent_path(), ignored);
  return folder.native().starts_with("/proc/") && folder.filename() == "fd" ? folder : Path();
}

/// Unlike `realpath`, it follows a link to a file that is not there yet, and stops at a descriptor.
Path followLinks(Path path) {
  while (descriptorFolderOf(path).empty()) {
    std::error_code isNoLink;
    const Path target = std::filesystem::read_symlink(path, isNoLink);
    if (isNoLink)
      break;
    path = path.parent_path() / target;
  }
  return path;
}

/// To open a descriptor's name again would start at the head of its file, and fails for a socket.
int shareDescriptor(const Path &path, const Path &folder) {
  int number = -1;
  if (!fs::equivalent(folder.native(), "/proc/self/fd") ||
      !llvm::to_integer(path.filename().native(), number, 10))
    return ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  // One that is closed on `exec` did not come from the caller: this process opened it.
  if (::fcntl(number, F_GETFD) != 0) {
    errno = EBADF;
    return -1;
  }
  return ::fcntl(number, F_DUPFD_CLOEXEC, 0);
}

void flushPrinting() {
  llvm::outs().flush();
  std::fflush(stdout);
}

} // namespace

OutputFile::Part::Part(int descriptor, uint64_t first)
    : descriptor(descriptor), stream(descriptor, /*shouldClose=*/true, /*unbuffered=*/true),
      first(first), origin(stream.tell()), next(first),
      canSeek(stream.supportsSeeking() && !(::fcntl(descriptor, F_GETFL) & O_APPEND)) {}

OutputFile::OutputFile(std::string name) : path(std::move(name)) {
  const int descriptor = open();
  if (descriptor < 0)
    check(llvm::errnoAsErrorCode());
  output.emplace(descriptor, 0);
  divertPrinting();
}

OutputFile::~OutputFile() {
  if (!diverted.empty())
    flushPrinting();
  for (int standard : diverted)
    ::dup2(output->descriptor, standard);
  if (!temporary.empty())
    ::unlink(temporary.c_str());
}

int OutputFile::open() {
  struct stat existing = {};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT)
    return -1; // Such as links that form a loop.
  if (const std::string *input = exists ? findInput(existing) : nullptr)
    throw FileError(path, "cannot write it: it is the input '" + *input + "'");

  destination = followLinks(path);
  if (const Path folder = descriptorFolderOf(destination); !folder.empty())
    return shareDescriptor(destination, folder);
  if (!exists)
    return openTemporary();
  if (!S_ISREG(existing.st_mode))
    return ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);

  for (auto [standard, name] : {std::pair(STDOUT_FILENO, "output"), {STDERR_FILENO, "error"}})
    if (isOpenOn(standard, existing))
      throw FileError(path, "cannot write it: standard " + llvm::Twine(name) + " leads to it too");
  const int descriptor = openTemporary();
  if (descriptor >= 0)
    ::fchmod(descriptor, existing.st_mode & ALLPERMS); // Not every file system has permissions.
  return descriptor;
}

int OutputFile::openTemporary() {
  std::random_device random;
  const uint64_t tag = std::uniform_int_distribution<uint64_t>()(random);
  temporary = Path(destination).replace_filename(".kiln-" + llvm::utohexstr(tag) + ".tmp");
  removeAtEnd(temporary);
  return ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
}

int OutputFile::openSpool() const {
  int descriptor = -1;
  llvm::SmallString<128> name;
  if (const std::error_code code = fs::createTemporaryFile("kiln", "", descriptor, name))
    throw FileError(path, "make a temporary file for", code);
  ::unlink(name.c_str());
  return descriptor;
}

void OutputFile::divertPrinting() {
  // What is sent to a terminal or to /dev/null is not read back.
  struct stat status = {};
  if (::fstat(output->descriptor, &status) != 0 || S_ISCHR(status.st_mode))
    return;
  if (isOpenOn(STDERR_FILENO, status)) {
    const int nowhere = ::open("/dev/null", O_WRONLY | O_CLOEXEC);
    ::dup2(nowhere, diverted.emplace_back(STDERR_FILENO));
    ::close(nowhere);
  }
  if (isOpenOn(STDOUT_FILENO, status))
    ::dup2(STDERR_FILENO, diverted.emplace_back(STDOUT_FILENO));
}

void OutputFile::writeAt(uint64_t offset, std::span<const std::byte> bytes) {
  if (bytes.empty())
    return;
  if (!spool && !output->canSeek && offset != output->next)
    spool.emplace(openSpool(), output->next);
  write(spool ? *spool : *output, offset,
        {reinterpret_cast<const char *>(bytes.data()), bytes.size()});
  size = std::max(size, offset + bytes.size());
}

void OutputFile::write(Part &part, uint64_t offset, llvm::StringRef bytes) const {
  if (offset != part.next)
    part.stream.seek(part.origin + offset - part.first);
  part.stream << bytes;
  part.next = offset + bytes.size();

  const std::error_code code = part.stream.error();
  part.stream.clear_error();
  if (code == std::errc::bad_address)
    finishReading(); // The bytes were a mapped input's.
  check(code);
}

void OutputFile::commit() {
  finishReading();
  if (spool) {
    const auto rest =
        llvm::MemoryBuffer::getOpenFileSlice(spool->descriptor, path, size - spool->first, 0);
    check(rest.getError());
    write(*output, spool->first, (*rest)->getBuffer());
  }
  write(*output, size, {}); // Whoever shares the descriptor goes on from the end.
  if (temporary.empty())
    return;
  // Some file systems report a full disk only here.
  if (::fsync(output->descriptor) != 0 && errno != EINVAL)
    check(llvm::errnoAsErrorCode());
  check(fs::rename(temporary, destination));
  temporary.clear();
}

void OutputFile::check(std::error_code code) const {
  if (code)
    throw FileError(path, "write", code);
}

} // namespace kiln::tensorfile
