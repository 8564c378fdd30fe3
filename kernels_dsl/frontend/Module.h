// A parsed source file with its imports.
#pragma once

#include "kernels_dsl/frontend/Kernel.h"

#include "llvm/ADT/ArrayRef.h"

#include <memory>

namespace kiln::frontend {

struct SourceFile;

/// Immutable once loaded, and so safe from any thread. Loading reports faults of syntax, imports
/// and signatures, as a `SourceError` where they have a place. Bodies are checked by `compile`.
class Module {
public:
  using Loaded = llvm::Expected<std::shared_ptr<const Module>>;

  static Loaded fromFile(llvm::StringRef path);
  /// `name` stands for the path in messages. Without a folder, only the library can be imported.
  static Loaded fromSource(llvm::StringRef text, llvm::StringRef name,
                           llvm::StringRef importFolder = {});
  /// `name` is such as "q8_0".
  static Loaded fromLibrary(llvm::StringRef name);

  /// The names of the library's modules, sorted.
  static std::vector<std::string> libraryNames();

  explicit Module(std::vector<std::unique_ptr<SourceFile>> files);
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module();

  /// The file's name with no folder or extension.
  llvm::StringRef name() const;
  /// The string that opens the file, if one does.
  llvm::StringRef doc() const;
  /// 64 hex digits that cover the text of this file and of all that it imports, and no path.
  llvm::StringRef digest() const { return hash; }
  /// The same of their tokens alone. It outlives an edit to a comment, a string or the spacing,
  /// which can move the places in messages but never changes what a kernel computes.
  std::string tokenDigest() const;
  /// Of those files, as IR locations name them. Modules with one digest have them in one order.
  std::vector<std::string> sourcePaths() const;

  /// The files that were read: this one, if it is a file, and then its imports.
  llvm::ArrayRef<std::string> filePaths() const { return paths; }

  llvm::ArrayRef<Kernel> kernels() const { return declared; }
  /// An empty name stands for the only kernel. The error lists those that there are.
  llvm::Expected<const Kernel *> findKernel(llvm::StringRef name) const;

  /// The names of the file's own `const NAME = ...`, which a `Specialization` may replace.
  std::vector<std::string> constantNames() const;
  bool hasConstant(llvm::StringRef name) const;

  /// One line, counted from 1, of the file that an IR location names; empty if there is none.
  llvm::StringRef sourceLine(llvm::StringRef path, unsigned line) const;

  const SourceFile &mainFile() const { return *files.front(); }

private:
  static Loaded link(llvm::Expected<std::vector<std::unique_ptr<SourceFile>>> files);

  std::vector<std::unique_ptr<SourceFile>> files;
  std::vector<std::string> paths;
  std::vector<Kernel> declared;
  std::string hash;
};

} // namespace kiln::frontend
