// The failure to read or write a file.
#pragma once

#include "llvm/ADT/Twine.h"

#include <stdexcept>

namespace kiln::tensorfile {

class FileError : public std::runtime_error {
public:
  FileError(llvm::StringRef path, const llvm::Twine &cause)
      : std::runtime_error((path + ": " + cause).str()) {}
  FileError(llvm::StringRef path, llvm::StringRef action, std::error_code code)
      : FileError(path, "cannot " + action + " it: " + llvm::StringRef(code.message()).lower()) {}
};

} // namespace kiln::tensorfile
