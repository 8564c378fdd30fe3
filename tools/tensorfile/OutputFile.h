// Where a program's result goes: a file that is written whole or not at all, or a stream.
#pragma once

#include "llvm/Support/raw_ostream.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>

namespace kiln::tensorfile {

/// A file is written beside its destination, and renamed on `commit`. If this is dropped first, or
/// a signal that can be caught ends the process, nothing is left.
///
/// A *stream* is a pipe, a device, or an open descriptor such as /dev/stdout, even if that leads to
/// a file. It is written where it stands, and never replaced. While this lives it takes nothing
/// else: if standard output leads there, it is turned to standard error, and that to nowhere.
///
/// Everything here throws `FileError`.
class OutputFile {
public:
  /// Refuses an input (Inputs.h), so they must all be open by now.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  const std::string &name() const { return path; }

  /// `offset` counts from where the output starts. Each byte is written once, in any order.
  void writeAt(uint64_t offset, std::span<const std::byte> bytes);
  /// Fails if an input has changed.
  void commit();

private:
  /// A descriptor, and the part of the output that it holds.
  struct Part {
    Part(int descriptor, uint64_t first);

    int descriptor;
    llvm::raw_fd_ostream stream;
    uint64_t first;  ///< The part's first offset in the output.
    uint64_t origin; ///< Where that is in the descriptor's file.
    uint64_t next;   ///< The offset at which the descriptor stands.
    bool canSeek;
  };

  int open();
  int openTemporary();
  int openSpool() const;
  void divertPrinting();
  void write(Part &part, uint64_t offset, llvm::StringRef bytes) const;
  void check(std::error_code code) const;

  std::string path;
  std::string destination; ///< `path`, with links followed.
  std::string temporary;   ///< Empty if there is nothing to rename.
  std::optional<Part> output;
  /// Once bytes come out of turn for a stream that cannot seek, the rest wait here until `commit`.
  std::optional<Part> spool;
  uint64_t size = 0;
  std::vector<int> diverted;
};

} // namespace kiln::tensorfile
