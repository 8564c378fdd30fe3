// One parsed file with its imports resolved, and the loader that makes such files.
#pragma once

#include "kernels_dsl/frontend/source/Source.h"
#include "kernels_dsl/frontend/syntax/Ast.h"

#include "llvm/ADT/MapVector.h"

namespace kiln::frontend {

struct SourceFile {
  using Member = std::variant<const ast::ConstDecl *, const ast::RecordDecl *, const ast::DefDecl *,
                              const SourceFile *>;

  std::unique_ptr<Source> source;
  ast::File syntax;
  /// A kernel is not a member. Nothing can call it, so it hides no name.
  llvm::MapVector<llvm::StringRef, Member> members;

  const Member *find(llvm::StringRef name) const;
  const ast::ConstDecl *findConstant(llvm::StringRef name) const;
};

/// Where `import NAME` looks.
struct ImportRoot {
  bool isLibrary = false;
  std::optional<std::string> folder;
};

/// Parses `source` and all that it imports, each once. `source` comes first in the result.
llvm::Expected<std::vector<std::unique_ptr<SourceFile>>>
loadWithImports(std::unique_ptr<Source> source, const ImportRoot &root);

/// Null if the library has no such module.
std::unique_ptr<Source> librarySource(llvm::StringRef name);
/// Those whose names start with `_` are for the library's own use.
std::vector<std::string> publicModules();
bool isPublicModule(llvm::StringRef name);

} // namespace kiln::frontend
