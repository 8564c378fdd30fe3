#include "tools/kiln-quantize/ModelFolder.h"

#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/InputFile.h"
#include "tools/tensorfile/Inputs.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

#include <unistd.h>

namespace kiln::quantize {
namespace {

namespace fs = llvm::sys::fs;
namespace json = llvm::json;
using tensorfile::FileError;

constexpr const char *kSingleFile = "model.safetensors";
constexpr const char *kIndexFile = "model.safetensors.index.json";
constexpr const char *kModelCard = "README.md";
constexpr const char *kTemplateFolder = "additional_chat_templates";

bool isShard(StringRef name) {
  static const llvm::Regex pattern("^model-[0-9]+-of-[0-9]+\\.safetensors$");
  return pattern.match(name);
}

/// What a run writes, and so what a later run replaces or removes.
bool isOfARun(StringRef name) {
  return isShard(name) ||
         llvm::is_contained<StringRef>({kSingleFile, kIndexFile, kModelOptimizerFile}, name);
}

/// The tokenizer, templates, configs, code and licence, but no weights in any format.
bool isWorthCopying(StringRef name) {
  static const llvm::Regex pattern(
      "\\.(json|jinja|txt|md|py|ya?ml|model|tiktoken|spm|vocab|codes|tokenizer)$|"
      "^(tokenizer\\.model|licen[cs]e|notice|copying|use_policy)",
      llvm::Regex::IgnoreCase);
  return pattern.match(name) && !name.contains(".index.");
}

/// Whether loaders take it for a part of whatever model lies beside it.
bool isReadByLoaders(StringRef name) {
  static const llvm::Regex pattern(
      "\\.safetensors$|^(tokenizer|chat_template|added_tokens|special_tokens_map|vocab|merges)[._]|"
      "^(generation|adapter|.*processor)_config\\.json$");
  return pattern.match(name);
}

/// Without the hidden ones. Nothing if there is no such folder.
std::set<std::string> namesIn(const Path &folder) {
  std::set<std::string> names;
  if (!fs::is_directory(folder.native()))
    return names;
  std::error_code code;
  for (fs::directory_iterator entry(folder.native(), code), end; !code && entry != end;
       entry.increment(code))
    if (const std::string name = Path(entry->path()).filename(); !name.starts_with("."))
      names.insert(name);
  if (code)
    throw FileError(folder.native(), "list", code);
  return names;
}

bool isThisRunsLog(const Path &path) {
  struct stat status = {};
  return ::stat(path.c_str(), &status) == 0 && (tensorfile::isOpenOn(STDOUT_FILENO, status) ||
                                                tensorfile::isOpenOn(STDERR_FILENO, status));
}

std::string readInput(const Path &path) {
  const tensorfile::InputFile file(path);
  return file.read(0, file.size(), "the file")->getBuffer().str();
}

/// It does not note the file as an input, since it is about to be replaced.
std::string readOldOutput(const Path &path) {
  if (!fs::is_regular_file(path.native()))
    throw FileError(path.native(), "cannot replace it: it is not a regular file");
  const auto buffer = llvm::MemoryBuffer::getFile(path.native());
  if (!buffer)
    throw FileError(path.native(), "read", buffer.getError());
  return (*buffer)->getBuffer().str();
}

Shards shardLike(const SafetensorsReader &input) {
  Shards byInputFile, shards;
  for (const std::string &name : input.names())
    byInputFile[input.fileOf(name)].push_back(name);
  if (byInputFile.size() == 1)
    return {{kSingleFile, input.names()}};
  for (const auto &[number, names] : llvm::enumerate(llvm::make_second_range(byInputFile)))
    shards[llvm::formatv("model-{0:D5}-of-{1:D5}.safetensors", number + 1, byInputFile.size())] =
        names;
  return shards;
}

std::string indexOf(const Shards &shards, const Weights &weights) {
  json::Object files;
  int64_t totalSize = 0;
  for (const auto &[file, names] : shards) {
    for (const auto &[name, type] : weights.outputTypes(names)) {
      files[name] = file;
      totalSize += *type.byteSize();
    }
  }
  const json::Value index = json::Object{{"metadata", json::Object{{"total_size", totalSize}}},
                                         {"weight_map", std::move(files)}};
  return llvm::formatv("{0:2}\n", index);
}

/// Only an earlier quantised model gives way. Anything else with one of these names is the user's.
void refuseToLoseFiles(const Path &destination, const std::map<std::string, std::string> &texts,
                       const std::set<std::string> &stale) {
  const Path config = destination / kConfigFile.str();
  if (fs::exists(config.native())) {
    if (isWrittenConfig(readOldOutput(config)))
      return;
    throw FileError(config.native(),
                    "cannot replace it: it is not an NVFP4 model's; choose another folder");
  }
  for (const auto &[name, text] : texts)
    if (const Path path = destination / name;
        !isOfARun(name) && fs::exists(path.native()) && readOldOutput(path) != text)
      throw FileError(path.native(), "cannot replace it: it is not part of an NVFP4 model; "
                                     "choose another folder");
  for (const std::string &name : stale)
    if (name.ends_with(".safetensors"))
      throw FileError((destination / name).native(),
                      "it would pass for a part of the new model, and is not part of an earlier "
                      "NVFP4 one; remove it, or choose another folder");
}

} // namespace

std::optional<Path> findModelFolder(const Path &input, bool orOnlyModel) {
  if (fs::is_directory(input.native()))
    return input;
  Path folder = input.has_parent_path() ? input.parent_path() : ".";
  const std::string name = input.filename();
  const bool hasModel =
      fs::exists((folder / kSingleFile).native()) || fs::exists((folder / kIndexFile).native());
  if (name == kSingleFile || name == kIndexFile || (orOnlyModel && !hasModel && !isShard(name)))
    return folder;
  return std::nullopt;
}

ModelFolder::ModelFolder(const Path &source, const Path &destination,
                         const SafetensorsReader &input, const Weights &weights,
                         std::map<std::string, std::string> configs)
    : texts(std::move(configs)) {
  if (fs::equivalent(source.native(), destination.native()))
    throw FileError(destination.native(), "cannot write it: it is the input's folder");
  const std::set<std::string> present = namesIn(destination);

  std::set<std::string> offered = namesIn(source);
  offered.erase(kTemplateFolder);
  for (const std::string &name : namesIn(source / kTemplateFolder))
    offered.insert(Path(kTemplateFolder) / name);
  for (const std::string &name : offered) {
    const Path path = source / name;
    if (name == kConfigFile || isOfARun(name) || isThisRunsLog(path) ||
        fs::equivalent(path.native(), destination.native()))
      continue;
    if (isWorthCopying(name) && !fs::is_directory(path.native()) &&
        !(name == kModelCard && present.contains(name)))
      texts[name] = readInput(path);
    else if (struct stat status = {};
             ::stat(path.c_str(), &status) || !tensorfile::findInput(status))
      notCopied.push_back(name);
  }

  const Shards shards = shardLike(input);
  if (shards.size() > 1)
    texts[kIndexFile] = indexOf(shards, weights);

  std::set<std::string> written, stale;
  for (const std::string &name : llvm::concat<const std::string>(llvm::make_first_range(texts),
                                                                 llvm::make_first_range(shards)))
    written.insert(name);
  for (const std::string &name : present) {
    if (written.contains(name))
      continue;
    if (isOfARun(name))
      stale.insert(name);
    else if (isReadByLoaders(name))
      leftOver.push_back(destination / name);
  }
  refuseToLoseFiles(destination, texts, stale);
  staged.emplace(destination, std::move(written), std::move(stale), kConfigFile.str());
  for (const auto &[file, names] : shards)
    stagedShards[staged->pathOf(file)] = names;
}

void ModelFolder::commit() const {
  for (const auto &[name, text] : texts)
    staged->write(name, text);
  staged->commit();
}

void ModelFolder::printRemarks() const {
  printRemark({false, "not copied"}, notCopied);
  printRemark({true, "these were in the folder already, and loaders may take them for a part of "
                     "the model"},
              leftOver);
}

} // namespace kiln::quantize
