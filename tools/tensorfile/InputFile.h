// An open file whose parts are mapped one at a time, so that its size costs no address space.
#pragma once

#include "llvm/ADT/Twine.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cstdint>
#include <memory>
#include <string>
#include <sys/stat.h>

namespace kiln::tensorfile {

class InputFile {
public:
  /// Throws `FileError` unless `path` is a regular file that can be read. It is noted as an input
  /// (Inputs.h).
  explicit InputFile(std::string path);
  InputFile(const InputFile &) = delete;
  InputFile &operator=(const InputFile &) = delete;
  ~InputFile();

  const std::string &name() const { return path; }
  uint64_t size() const { return opened.st_size; }

  /// Says that the file is cut off unless it holds this range, which `what` names.
  void require(uint64_t offset, uint64_t length, const llvm::Twine &what) const;
  /// Fails too if the file has changed since it was opened.
  std::unique_ptr<llvm::MemoryBuffer> read(uint64_t offset, uint64_t length,
                                           const llvm::Twine &what) const;

  [[noreturn]] void fail(const llvm::Twine &cause) const;
  /// Fails if the file is empty, or if its first bytes tell what it is in place of `format`.
  void refuseLookalike(llvm::StringRef format) const;
  /// Fails because the file is not in `format`: as a lookalike, or else for `cause`.
  [[noreturn]] void failAsNot(llvm::StringRef format, const llvm::Twine &cause) const;

private:
  std::string path;
  int descriptor = -1;
  struct stat opened = {};
};

} // namespace kiln::tensorfile
