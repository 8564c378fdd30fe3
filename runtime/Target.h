// What code is compiled for.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <kiln/kiln_c.h>
#include <optional>
#include <string>

namespace kiln::runtime {

struct Target {
  /// For a GPU, the latest architecture whose PTX it can run.
  static llvm::Expected<Target> of(kiln_device device);
  /// Takes "cpu", "sm_90" and so on.
  static llvm::Expected<Target> parse(llvm::StringRef name);

  std::string name() const;

  std::optional<unsigned> architecture; ///< None for the CPU.
  /// For a device: all else that its machine code depends on, such as the driver's version.
  std::string machine;
};

} // namespace kiln::runtime
