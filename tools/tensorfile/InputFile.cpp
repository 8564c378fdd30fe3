#include "tools/tensorfile/InputFile.h"

#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/Inputs.h"

#include "llvm/Support/FileSystem.h"

#include <algorithm>
#include <unistd.h>

namespace kiln::tensorfile {
namespace {

namespace fs = llvm::sys::fs;

struct Lookalike {
  llvm::StringRef opening;
  llvm::StringRef description;
};

constexpr Lookalike kLookalikes[] = {
    {"\x93NUMPY", "a .npy file"},
    {"PK\3\4", "a zip archive, such as a .npz file or a PyTorch checkpoint"},
    {"\x1f\x8b\x08", "compressed with gzip"},
    {"GGUF", "a GGUF file"},
    {"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the file itself"},
    {"<!DOCTYPE", "a web page"},
    {"<!doctype", "a web page"},
};

} // namespace

InputFile::InputFile(std::string name) : path(std::move(name)) {
  // Opening a pipe would wait for its writer.
  fs::file_status status;
  if (!fs::status(path, status) && !fs::is_regular_file(status))
    fail(fs::is_directory(status) ? "it is a folder" : "it is not a regular file");
  noteInput(path, Reading::Mapped);
  if (std::error_code code = fs::openFileForRead(path, descriptor))
    throw FileError(path, "open", code);
  ::fstat(descriptor, &opened);
}

InputFile::~InputFile() { ::close(descriptor); }

void InputFile::require(uint64_t offset, uint64_t length, const llvm::Twine &what) const {
  const uint64_t left = size() - std::min(offset, size());
  if (length > left)
    fail("the file is cut off: " + what + " takes " + llvm::Twine(length) + " bytes, but " +
         llvm::Twine(left) + (left == 1 ? " is left" : " are left"));
}

std::unique_ptr<llvm::MemoryBuffer> InputFile::read(uint64_t offset, uint64_t length,
                                                    const llvm::Twine &what) const {
  require(offset, length, what);
  auto buffer = llvm::MemoryBuffer::getOpenFileSlice(descriptor, path, length, offset);
  if (!buffer)
    throw FileError(path, "read", buffer.getError());
  if (struct stat now = {}; ::fstat(descriptor, &now) == 0 && hasChanged(opened, now))
    fail(kChanged);
  return std::move(*buffer);
}

void InputFile::fail(const llvm::Twine &cause) const { throw FileError(path, cause); }

void InputFile::refuseLookalike(llvm::StringRef format) const {
  if (size() == 0)
    fail("the file is empty");
  const auto opening = read(0, std::min<uint64_t>(size(), 32), "its opening");
  for (const Lookalike &lookalike : kLookalikes)
    if (opening->getBuffer().starts_with(lookalike.opening))
      fail("not a " + format + " file: it is " + lookalike.description);
}

void InputFile::failAsNot(llvm::StringRef format, const llvm::Twine &cause) const {
  refuseLookalike(format);
  fail("not a " + format + " file: " + cause);
}

} // namespace kiln::tensorfile
