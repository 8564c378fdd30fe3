// A set of kernels, as the API sees it: a parsed source file, or a bundle.
#pragma once

#include "runtime/launch/VariantSource.h"

namespace kiln::runtime {

/// Every call is safe from any thread.
class KernelModule {
public:
  virtual ~KernelModule() = default;

  /// These give null past the last.
  virtual const char *filePath(size_t index) const = 0;
  virtual const char *kernelName(size_t index) const = 0;

  /// An empty name stands for the only kernel. It refuses a schedule that it can have no code for.
  /// The result may outlive this.
  virtual llvm::Expected<std::shared_ptr<const VariantSource>>
  variantsOf(llvm::StringRef name, const support::Schedule &schedule) const = 0;
};

} // namespace kiln::runtime
