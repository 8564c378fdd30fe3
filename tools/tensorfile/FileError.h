// The failure to read or write a file.
#pragma once

#include "llvm/ADT/Twine.h"

#include <algorithm>
#include <stdexcept>

namespace kiln::tensorfile {

/// Outside text, made fit for a message: quoted, short and printable.
inline std::string quote(llvm::StringRef text) {
  constexpr size_t kLongest = 120;
  std::string shown = text.take_front(kLongest).str();
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return "'" + shown + (text.size() > kLongest ? "...'" : "'");
}

class FileError : public std::runtime_error {
public:
  FileError(llvm::StringRef path, const llvm::Twine &cause)
      : std::runtime_error((path + ": " + cause).str()) {}
  FileError(llvm::StringRef path, llvm::StringRef action, std::error_code code)
      : FileError(path, "cannot " + action + " it: " + llvm::StringRef(code.message()).lower()) {}
};

} // namespace kiln::tensorfile
