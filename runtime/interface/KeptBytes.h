// Bytes that stay as they are for as long as they are wanted.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <memory>

namespace kiln::runtime {

struct KeptBytes {
  /// A copy, unless they are constant data of a loaded program or library, which it then keeps
  /// loaded. Copying an embedded bundle would take longer than all else before its first launch.
  static KeptBytes of(llvm::StringRef bytes);

  llvm::StringRef bytes;
  std::shared_ptr<const void> owner;
};

} // namespace kiln::runtime
