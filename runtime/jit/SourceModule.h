// A parsed source file, as the rest of the runtime sees it.
#pragma once

#include "runtime/jit/JitSource.h"

#include <kiln/kiln_c.h>
#include <string>
#include <vector>

namespace kiln::runtime {

/// Immutable, and so safe from any thread.
class SourceModule {
public:
  static llvm::Expected<SourceModule> fromFile(llvm::StringRef path);
  /// `path` stands for the file in messages, and imports are looked for beside it.
  static llvm::Expected<SourceModule> fromSource(llvm::StringRef text, llvm::StringRef path);
  static llvm::Expected<SourceModule> fromLibrary(llvm::StringRef name);
  /// Sorted.
  static const std::vector<std::string> &libraryNames();

  /// These give null past the last.
  const char *filePath(size_t index) const;
  const char *kernelName(size_t index) const;
  /// An empty name stands for the only kernel. The result may outlive this.
  llvm::Expected<std::shared_ptr<const JitSource>> kernel(llvm::StringRef name) const;

  /// Does the work of `kiln_module_check`.
  llvm::Error check(llvm::ArrayRef<kiln_argument> definitions, support::Schedule schedule) const;

private:
  explicit SourceModule(std::shared_ptr<const frontend::Module> parsed)
      : parsed(std::move(parsed)) {}

  std::shared_ptr<const frontend::Module> parsed;
};

/// Whether an error is a fault in a kernel's source.
bool isSourceError(const llvm::ErrorInfoBase &error);

} // namespace kiln::runtime
