// A file that is written whole or not at all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <system_error>

namespace kiln::tensorfile {

/// Writes beside the destination, and renames on `commit`. If it is dropped first, or a signal
/// that can be caught ends the process, nothing is left. A device or a pipe cannot be replaced,
/// and is written directly. Everything here throws `FileError`.
class OutputFile {
public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  const std::string &name() const { return path; }

  void writeAt(uint64_t offset, std::span<const std::byte> bytes);
  void commit();

private:
  void check(std::error_code code) const;

  std::string path;
  std::string destination; ///< `path`, with links followed.
  std::string temporary;   ///< Empty if there is nothing to rename.
  int descriptor = -1;
  uint64_t position = 0;
};

} // namespace kiln::tensorfile
