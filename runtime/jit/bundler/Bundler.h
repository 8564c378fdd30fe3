// Compiles a module's kernels ahead of time, into a bundle.
#pragma once

#include "runtime/jit/SourceModule.h"

namespace kiln::runtime {

struct BundleRequest {
  llvm::ArrayRef<const char *> kernels; ///< None means all.
  llvm::ArrayRef<kiln_argument> definitions;
  llvm::ArrayRef<const char *> targets; ///< None means sm_90.
  support::Schedule schedule;
};

struct MadeBundle {
  std::string bytes;
  std::vector<std::string> warnings;
};

/// It compiles on every core. The bytes depend only on the request, the source and its paths, this
/// Kiln and the assembler.
llvm::Expected<MadeBundle> makeBundle(const SourceModule &module, const BundleRequest &request);

} // namespace kiln::runtime
