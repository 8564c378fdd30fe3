// The text of one file, decoded, and the way from a pointer into it to a line and a column.
#pragma once

#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace kiln::frontend {

/// A place in the source is an `llvm::StringRef` into `text()`, so it never moves.
class Source {
public:
  struct Position {
    unsigned line;   ///< From 1.
    unsigned column; ///< From 1, in bytes.
  };

  /// Takes UTF-8, or UTF-16 with a byte-order mark, and any of the three kinds of line ending.
  static llvm::Expected<std::unique_ptr<Source>> decode(llvm::StringRef bytes,
                                                        llvm::StringRef path);
  static llvm::Expected<std::unique_ptr<Source>> read(llvm::StringRef path);

  Source(llvm::StringRef path, llvm::StringRef utf8);
  Source(const Source &) = delete;
  Source &operator=(const Source &) = delete;

  llvm::StringRef path() const { return name; }
  /// False for a string, and for a module of the library.
  bool isFromFile() const { return fromFile; }
  /// Its lines end in "\n", and a null character follows it.
  llvm::StringRef text() const { return contents; }

  Position locate(llvm::StringRef place) const;
  /// `path:line:column`, where the column counts characters.
  std::string describe(llvm::StringRef place) const;
  /// Empty past the last line.
  llvm::StringRef line(unsigned number) const;

private:
  std::string name;
  std::string contents;
  std::vector<uint32_t> lineStarts;
  bool fromFile = false;
};

/// How many UTF-8 characters `text` has.
size_t countCharacters(llvm::StringRef text);

} // namespace kiln::frontend
