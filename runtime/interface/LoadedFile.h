// Finds the program or library that an address lies in.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <link.h>
#include <optional>

namespace kiln::runtime {

/// It borrows from the loader, and so holds only while the file stays loaded.
struct LoadedFile {
  using Segment = ElfW(Phdr);

  static std::optional<LoadedFile> at(const void *address);

  llvm::StringRef bytesOf(const Segment &segment) const {
    return {reinterpret_cast<const char *>(base + segment.p_vaddr), segment.p_memsz};
  }

  const char *name; ///< The program's is "".
  uintptr_t base;
  llvm::ArrayRef<Segment> segments;
  const Segment *holder; ///< Of the address.
};

} // namespace kiln::runtime
