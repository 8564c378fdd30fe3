// Puts a set of files into a folder, all or none.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <filesystem>
#include <set>
#include <string>

namespace kiln::quantize {

using Path = std::filesystem::path;

/// The files wait in a hidden folder inside the destination. If the process ends before `commit`,
/// by an error or by a signal that can be caught, they go, with any folder that was made for them.
/// Everything here throws `FileError`.
class StagedFolder {
public:
  /// `written` will be replaced and `removed` deleted; a link is not followed. Neither may hold an
  /// input (Inputs.h) or a folder. `keystone` is the file without which the rest are not used.
  StagedFolder(Path destination, std::set<std::string> written, std::set<std::string> removed,
               std::string keystone);

  /// Where one of `written` is to be made.
  std::string pathOf(const std::string &name) const { return staging / name; }
  void write(const std::string &name, llvm::StringRef contents) const;

  void commit() const;

private:
  Path destination, staging;
  std::set<std::string> written, removed;
  std::string keystone;
};

} // namespace kiln::quantize
