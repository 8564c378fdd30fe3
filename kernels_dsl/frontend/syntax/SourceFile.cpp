#include "kernels_dsl/frontend/syntax/SourceFile.h"

#include "kernels_dsl/Library.h"
#include "kernels_dsl/frontend/source/Limits.h"
#include "kernels_dsl/frontend/syntax/Parser.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace kiln::frontend {
namespace {

std::string libraryPath(llvm::StringRef name) { return "<kiln>/" + name.str() + ".kiln"; }

class Loader {
public:
  llvm::Expected<const SourceFile *> load(std::unique_ptr<Source> source, const ImportRoot &root) {
    SourceFile &file = *files.emplace_back(std::make_unique<SourceFile>());
    file.source = std::move(source);
    file.syntax = KILN_TRY(parse(*file.source));
    byPath[file.source->path()] = &file;

    open.push_back(&file);
    for (const ast::Import &import : file.syntax.imports) {
      const SourceFile *imported = KILN_TRY(resolve(*file.source, import, root));
      KILN_TRY(declare(file, import.name, imported));
    }
    open.pop_back();

    for (const ast::ConstDecl &constant : file.syntax.constants)
      KILN_TRY(declare(file, constant.name, &constant));
    for (const ast::RecordDecl &record : file.syntax.records)
      KILN_TRY(declare(file, record.name, &record));
    for (const ast::DefDecl &def : file.syntax.defs)
      KILN_TRY(declare(file, def.name, &def));
    return &file;
  }

  std::vector<std::unique_ptr<SourceFile>> files;

private:
  static llvm::Error declare(SourceFile &file, llvm::StringRef name, SourceFile::Member member) {
    auto [entry, isNew] = file.members.insert({name, member});
    if (isNew)
      return llvm::Error::success();
    llvm::StringRef other = entry->first;
    if (other.data() > name.data())
      std::swap(name, other);
    return diagnose(*file.source, name, Diag::Redeclared, {name, file.source->locate(other).line});
  }

  llvm::Expected<const SourceFile *> resolve(const Source &importer, const ast::Import &import,
                                             const ImportRoot &root) {
    bool isLibrary = import.isLibrary || root.isLibrary;
    if (isLibrary &&
        !(root.isLibrary ? librarySource(import.name) != nullptr : isPublicModule(import.name)))
      return diagnose(importer, import.name, Diag::UnknownLibraryModule,
                      {import.name, llvm::join(publicModules(), ", ")});
    std::string hint = !isLibrary && isPublicModule(import.name)
                           ? "; the library's is 'import kiln." + import.name.str() + "'"
                           : "";
    if (!isLibrary && !root.folder)
      return diagnose(importer, import.name, Diag::NoImportFolder, {import.name, hint});

    llvm::SmallString<128> path(isLibrary ? libraryPath(import.name) : *root.folder);
    if (!isLibrary)
      llvm::sys::path::append(path, import.name + ".kiln");
    if (const SourceFile *known = byPath.lookup(path)) {
      if (llvm::is_contained(open, known))
        return diagnose(importer, import.text, Diag::ImportCycle, {describeCycle(known)});
      return known;
    }
    if (open.size() >= kMaxNesting)
      return diagnose(importer, import.text, Diag::ImportsTooDeep, {kMaxNesting});

    if (isLibrary)
      return load(librarySource(import.name), {true, std::nullopt});
    if (!llvm::sys::fs::exists(path))
      return diagnose(importer, import.name, Diag::ImportNotFound, {path.str(), hint});
    std::unique_ptr<Source> source = KILN_TRY(Source::read(path));
    return load(std::move(source), root);
  }

  std::string describeCycle(const SourceFile *first) const {
    std::string chain;
    for (const SourceFile *file : llvm::make_range(llvm::find(open, first), open.end()))
      chain += llvm::sys::path::stem(file->source->path()).str() + " imports ";
    return chain + llvm::sys::path::stem(first->source->path()).str();
  }

  llvm::StringMap<const SourceFile *> byPath;
  std::vector<const SourceFile *> open;
};

} // namespace

const SourceFile::Member *SourceFile::find(llvm::StringRef name) const {
  auto entry = members.find(name);
  return entry == members.end() ? nullptr : &entry->second;
}

const ast::ConstDecl *SourceFile::findConstant(llvm::StringRef name) const {
  const auto *constant = std::get_if<const ast::ConstDecl *>(find(name));
  return constant ? *constant : nullptr;
}

llvm::Expected<std::vector<std::unique_ptr<SourceFile>>>
loadWithImports(std::unique_ptr<Source> source, const ImportRoot &root) {
  Loader loader;
  KILN_TRY(loader.load(std::move(source), root));
  return std::move(loader.files);
}

std::unique_ptr<Source> librarySource(llvm::StringRef name) {
  for (const LibraryFile &file : libraryFiles())
    if (file.name == name)
      return std::make_unique<Source>(libraryPath(name), file.text);
  return nullptr;
}

std::vector<std::string> publicModules() {
  std::vector<std::string> names;
  for (const LibraryFile &file : libraryFiles())
    if (!file.name.starts_with("_"))
      names.emplace_back(file.name);
  return names;
}

bool isPublicModule(llvm::StringRef name) { return llvm::is_contained(publicModules(), name); }

} // namespace kiln::frontend
