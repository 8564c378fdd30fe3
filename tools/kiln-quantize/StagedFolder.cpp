#include "tools/kiln-quantize/StagedFolder.h"

#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/Inputs.h"
#include "tools/tensorfile/OutputFile.h"
#include "tools/tensorfile/Temporaries.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <random>

namespace kiln::quantize {
namespace {

namespace fs = llvm::sys::fs;
using tensorfile::FileError;

void check(const Path &path, llvm::StringRef action, std::error_code code) {
  if (code)
    throw FileError(path.native(), action, code);
}

/// Those that it makes are removed at the end, if they are empty then.
void makeFolders(const Path &folder) {
  Path ancestor;
  for (const Path &component : folder) {
    ancestor /= component;
    if (fs::is_directory(ancestor.native()))
      continue;
    if (fs::exists(ancestor.native()))
      throw FileError(ancestor.native(), "it is not a folder");
    tensorfile::removeAtEnd(ancestor / ""); // With the slash, it can name nothing but a folder.
    check(ancestor, "make", fs::create_directory(ancestor.native(), false, fs::all_all));
  }
}

void checkReplaceable(const Path &path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0)
    return;
  if (const std::string *input = tensorfile::findInput(status))
    throw FileError(path.native(), "cannot write it: it is the input '" + *input + "'");
  if (!S_ISREG(status.st_mode))
    throw FileError(path.native(), "cannot replace it: it is not a regular file");
}

} // namespace

StagedFolder::StagedFolder(Path folder, std::set<std::string> toWrite,
                           std::set<std::string> toRemove, std::string last)
    : destination(std::move(folder)), written(std::move(toWrite)), removed(std::move(toRemove)),
      keystone(std::move(last)) {
  for (const std::string &name : llvm::concat<const std::string>(written, removed))
    checkReplaceable(destination / name);
  makeFolders(destination);
  check(destination, "write", fs::access(destination.native(), fs::AccessMode::Write));

  std::random_device random;
  const uint64_t tag = std::uniform_int_distribution<uint64_t>()(random);
  staging = destination / (".kiln-" + llvm::utohexstr(tag) + ".tmp");
  for (const std::string &name : written) {
    makeFolders((destination / name).parent_path());
    makeFolders((staging / name).parent_path());
    tensorfile::removeAtEnd(pathOf(name));
  }
}

void StagedFolder::write(const std::string &name, llvm::StringRef contents) const {
  tensorfile::OutputFile file(pathOf(name));
  file.writeAt(0, std::as_bytes(std::span(contents.data(), contents.size())));
  file.commit();
}

void StagedFolder::commit() const {
  auto remove = [&](const std::string &name) {
    check(destination / name, "remove", fs::remove((destination / name).native()));
  };
  auto place = [&](const std::string &name) {
    check(destination / name, "write", fs::rename(pathOf(name), (destination / name).native()));
  };
  const tensorfile::SignalDelay delay;
  // So even SIGKILL leaves no mixture of old and new files that passes for whole.
  remove(keystone);
  llvm::for_each(removed, remove);
  for (const std::string &name : written)
    if (name != keystone)
      place(name);
  place(keystone);
}

} // namespace kiln::quantize
