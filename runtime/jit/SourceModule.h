// A parsed source file, as the rest of the runtime sees it.
#pragma once

#include "runtime/jit/JitSource.h"

#include "runtime/launch/KernelHandle.h"
#include "runtime/launch/KernelModule.h"
#include <kiln/kiln_c.h>
#include <string>
#include <vector>

namespace kiln::runtime {

class SourceModule final : public KernelModule {
public:
  static llvm::Expected<SourceModule> fromFile(llvm::StringRef path);
  /// `path` stands for the file in messages, and imports are looked for beside it.
  static llvm::Expected<SourceModule> fromSource(llvm::StringRef text, llvm::StringRef path);
  static llvm::Expected<SourceModule> fromLibrary(llvm::StringRef name);
  /// Sorted.
  static const std::vector<std::string> &libraryNames();

  const char *filePath(size_t index) const override;
  const char *kernelName(size_t index) const override;
  llvm::Expected<std::shared_ptr<const VariantSource>>
  variantsOf(llvm::StringRef name, const support::Schedule &) const override {
    return kernel(name);
  }
  /// An empty name stands for the only kernel. The result may outlive this.
  llvm::Expected<std::shared_ptr<const JitSource>> kernel(llvm::StringRef name) const;

  /// Of the kernels with these names, or else of all. It refuses a definition that none takes.
  llvm::Expected<std::vector<KernelHandle>> handlesFor(llvm::ArrayRef<const char *> names,
                                                       llvm::ArrayRef<kiln_argument> definitions,
                                                       support::Schedule schedule) const;

private:
  explicit SourceModule(std::shared_ptr<const frontend::Module> parsed)
      : parsed(std::move(parsed)) {}

  std::shared_ptr<const frontend::Module> parsed;
};

} // namespace kiln::runtime
