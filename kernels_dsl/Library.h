// The files of library/, as they were when this binary was built.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace kiln::frontend {

struct LibraryFile {
  llvm::StringRef name; ///< With no extension.
  llvm::StringRef text;
};

/// Sorted by name.
llvm::ArrayRef<LibraryFile> libraryFiles();

} // namespace kiln::frontend
