#include "kernels_dsl/frontend/Module.h"

#include "kernels_dsl/frontend/ReadSignature.h"
#include "kernels_dsl/frontend/source/Diagnostics.h"
#include "kernels_dsl/frontend/syntax/Lexer.h"
#include "kernels_dsl/frontend/syntax/SourceFile.h"
#include "support/Try.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/Path.h"

namespace kiln::frontend {

Module::Loaded Module::fromFile(llvm::StringRef path) {
  std::unique_ptr<Source> source = KILN_TRY(Source::read(path));
  return link(
      loadWithImports(std::move(source), {false, llvm::sys::path::parent_path(path).str()}));
}

Module::Loaded Module::fromSource(llvm::StringRef text, llvm::StringRef name,
                                  llvm::StringRef importFolder) {
  std::unique_ptr<Source> source = KILN_TRY(Source::decode(text, name));
  ImportRoot root;
  if (!importFolder.empty())
    root.folder = importFolder;
  return link(loadWithImports(std::move(source), root));
}

Module::Loaded Module::fromLibrary(llvm::StringRef name) {
  // The Python package's own kernels share the library's helpers, so they lie here, unlisted.
  const bool isForTorch = name.starts_with("_torch_") && librarySource(name);
  if (!isPublicModule(name) && !isForTorch)
    return diagnoseRequest(Diag::UnknownLibraryModule, {name, llvm::join(publicModules(), ", ")});
  return link(loadWithImports(librarySource(name), {true, std::nullopt}));
}

std::vector<std::string> Module::libraryNames() { return publicModules(); }

Module::Loaded Module::link(llvm::Expected<std::vector<std::unique_ptr<SourceFile>>> files) {
  auto module = std::make_shared<Module>(KILN_TRY(std::move(files)));
  const SourceFile &file = module->mainFile();
  llvm::DenseSet<llvm::StringRef> names;
  for (const ast::KernelDecl &kernel : file.syntax.kernels) {
    if (auto [earlier, isNew] = names.insert(kernel.name); !isNew)
      return diagnose(*file.source, kernel.name, Diag::Redeclared,
                      {kernel.name, file.source->locate(*earlier).line});
    Signature signature = KILN_TRY(readSignature(file, kernel));
    module->declared.emplace_back(*module, kernel, std::move(signature));
  }
  return module;
}

Module::Module(std::vector<std::unique_ptr<SourceFile>> loaded) : files(std::move(loaded)) {
  for (const std::unique_ptr<SourceFile> &file : files)
    if (file->source->isFromFile())
      paths.emplace_back(file->source->path());

  llvm::BLAKE3 hasher;
  for (const std::unique_ptr<SourceFile> &file : files) {
    hasher.update(std::to_string(file->source->text().size()) + ":");
    hasher.update(file->source->text());
  }
  hash = llvm::toHex(hasher.final(), /*LowerCase=*/true);
}

Module::~Module() = default;

llvm::StringRef Module::name() const { return llvm::sys::path::stem(mainFile().source->path()); }

std::string Module::tokenDigest() const {
  using Kind = Token::Kind;
  std::string spelling;
  for (const std::unique_ptr<SourceFile> &file : files) {
    for (const Token &token : llvm::cantFail(lex(*file->source))) {
      spelling += static_cast<char>(token.kind);
      if (!llvm::is_contained({Kind::String, Kind::Newline, Kind::Indent, Kind::Dedent},
                              token.kind))
        spelling += token.text;
    }
  }
  return llvm::toHex(llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(spelling)), /*LowerCase=*/true);
}

std::vector<std::string> Module::sourcePaths() const {
  std::vector<std::string> all;
  all.reserve(files.size());
  for (const std::unique_ptr<SourceFile> &file : files)
    all.emplace_back(file->source->path());
  return all;
}

llvm::StringRef Module::doc() const { return mainFile().syntax.doc; }

llvm::Expected<const Kernel *> Module::findKernel(llvm::StringRef name) const {
  llvm::SmallVector<llvm::StringRef> names;
  for (const Kernel &kernel : declared) {
    if (kernel.signature().name == name || (name.empty() && declared.size() == 1))
      return &kernel;
    names.push_back(kernel.signature().name);
  }
  llvm::StringRef path = mainFile().source->path();
  if (names.empty())
    return diagnoseRequest(Diag::NoKernels, {path});
  if (name.empty())
    return diagnoseRequest(Diag::WhichKernel, {path, llvm::join(names, ", ")});
  return diagnoseRequest(Diag::UnknownKernel, {path, name, llvm::join(names, ", ")});
}

std::vector<std::string> Module::constantNames() const {
  std::vector<std::string> names;
  for (const ast::ConstDecl &constant : mainFile().syntax.constants)
    names.emplace_back(constant.name);
  return names;
}

bool Module::hasConstant(llvm::StringRef name) const { return mainFile().findConstant(name); }

llvm::StringRef Module::sourceLine(llvm::StringRef path, unsigned line) const {
  for (const std::unique_ptr<SourceFile> &file : files)
    if (file->source->path() == path)
      return file->source->line(line);
  return {};
}

} // namespace kiln::frontend
