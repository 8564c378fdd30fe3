#include "tools/tensorfile/SafetensorsReader.h"

#include "tools/tensorfile/ElementType.h"
#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/InputFile.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

namespace kiln::tensorfile {
namespace {

namespace json = llvm::json;
using llvm::StringRef;
using llvm::Twine;
using Entry = SafetensorsReader::Entry;

constexpr uint64_t kLengthSize = 8;
constexpr uint64_t kMaxHeaderSize = 100'000'000; // The format's own limit.
constexpr int kMaxNesting = 32;
constexpr int kMaxJsonValues = 4'000'000; // About half a million tensors.

/// LLVM's parser recurses, and spends some hundred bytes on a value, so both are bounded first.
void checkJsonLimits(const InputFile &file, StringRef text, const Twine &what) {
  int depth = 0;
  int values = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"')
      inString = !inString;
    else if (inString)
      at += c == '\\';
    else if ((c == '[' || c == '{') && ++depth > kMaxNesting)
      file.fail(what + " nests more than " + Twine(kMaxNesting) + " deep");
    else if (c == ',' && ++values > kMaxJsonValues)
      file.fail(what + " has more than " + Twine(kMaxJsonValues) + " values");
    else if (c == ']' || c == '}')
      depth = std::max(depth - 1, 0);
  }
}

json::Object readJson(const InputFile &file, uint64_t offset, uint64_t size, const Twine &what) {
  if (size > kMaxHeaderSize)
    file.fail(what + " takes " + Twine(size) + " bytes; the limit is " + Twine(kMaxHeaderSize));
  const auto buffer = file.read(offset, size, what);
  StringRef text = buffer->getBuffer();
  text.consume_front("\xEF\xBB\xBF"); // An editor's byte-order mark.
  checkJsonLimits(file, text, what);
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    file.fail(what + " is not valid JSON: " + llvm::toString(value.takeError()));
  if (!value->getAsObject())
    file.fail(what + " is not a JSON object");
  return std::move(*value->getAsObject());
}

uint64_t readHeaderSize(const InputFile &file) {
  if (file.size() == 0)
    file.fail("the file is empty");
  const auto opening = file.read(0, kLengthSize + 1, "the opening");
  const uint64_t size = llvm::support::endian::read64le(opening->getBufferStart());
  if (!StringRef("{ \t\r\n").contains(opening->getBuffer().back()) || size >> 48 != 0)
    file.failAsNot(".safetensors", "it does not open with a length and a JSON header");
  return size;
}

/// Empty unless `list` is an array of integers from 0 to 2^63 - 1.
std::optional<std::vector<int64_t>> parseSizes(const json::Array *list) {
  if (!list)
    return std::nullopt;
  std::vector<int64_t> sizes;
  for (const json::Value &item : *list) {
    const std::optional<uint64_t> size = item.getAsUINT64();
    if (!size || *size > INT64_MAX)
      return std::nullopt;
    sizes.push_back(static_cast<int64_t>(*size));
  }
  return sizes;
}

Entry parseEntry(const std::shared_ptr<const InputFile> &file, uint64_t dataStart, StringRef name,
                 const json::Value &value) {
  const std::string what = "tensor " + quote(name);
  const json::Object *fields = value.getAsObject();
  if (!fields || !fields->getString("dtype"))
    file->fail(what + " has no \"dtype\" string");
  const StringRef dtype = *fields->getString("dtype");
  const auto shape = parseSizes(fields->getArray("shape"));
  if (!shape)
    file->fail(what + " has no \"shape\" of integers from 0 to 2^63 - 1");
  const auto range = parseSizes(fields->getArray("data_offsets"));
  if (!range || range->size() != 2 || range->front() > range->back())
    file->fail(what + " has no \"data_offsets\" that give a start and an end");
  const int64_t size = range->back() - range->front();

  if (const ElementType *type = findElementType(&ElementType::safetensors, dtype)) {
    const std::optional<int64_t> needed = TensorType{type->dtype, *shape}.byteSize();
    if (needed != size)
      file->fail(what + " is " + dtype + formatShape(*shape) + ", which takes " +
                 (needed ? std::to_string(*needed) : "2^63 or more") +
                 " bytes, but its \"data_offsets\" span " + Twine(size));
  }
  return {file, dtype.str(), *shape, dataStart + range->front(), static_cast<uint64_t>(size)};
}

/// The format has the tensors fill the rest of the file exactly, so anything else is damage.
void checkCoverage(const InputFile &file, uint64_t dataStart,
                   const SafetensorsReader::Entries &entries) {
  std::multimap<std::pair<uint64_t, uint64_t>, StringRef> ranges;
  for (const auto &[name, entry] : entries)
    ranges.emplace(std::pair(entry.offset, entry.size), name);

  uint64_t end = dataStart;
  for (const auto &[range, name] : ranges) {
    const auto [offset, size] = range;
    const std::string what = "tensor " + quote(name);
    file.require(offset, size, what);
    if (offset < end)
      file.fail(what + " overlaps the tensor before it");
    if (offset > end)
      file.fail(Twine(offset - end) + " bytes before " + what + " belong to no tensor");
    end += size;
  }
  if (end != file.size())
    file.fail(Twine(file.size() - end) + " bytes at the end belong to no tensor");
}

std::string findCheckpoint(const std::string &path) {
  if (!llvm::sys::fs::is_directory(path))
    return path;
  // A model that is saved again as one file keeps its old index. Transformers takes this order too.
  for (const char *name : {"/model.safetensors", "/model.safetensors.index.json"})
    if (llvm::sys::fs::is_regular_file(path + name))
      return path + name;
  throw FileError(path, "the folder has no model.safetensors or model.safetensors.index.json");
}

} // namespace

SafetensorsReader::SafetensorsReader(const std::string &given) : path(findCheckpoint(given)) {
  if (StringRef(path).ends_with_insensitive(".json"))
    readIndex();
  else
    entries = readHeader(path);
}

SafetensorsReader::Entries SafetensorsReader::readHeader(const std::string &filePath) {
  const auto file = std::make_shared<const InputFile>(filePath);
  const uint64_t headerSize = readHeaderSize(*file);
  const uint64_t dataStart = kLengthSize + headerSize;

  Entries found;
  for (const auto &[key, value] : readJson(*file, kLengthSize, headerSize, "the header")) {
    if (StringRef(key) != "__metadata__")
      found.emplace(key.str(), parseEntry(file, dataStart, key, value));
    else if (const json::Object *pairs = value.getAsObject())
      for (const auto &[name, text] : *pairs)
        if (text.getAsString())
          fileMetadata.emplace(name.str(), *text.getAsString());
  }
  checkCoverage(*file, dataStart, found);
  return found;
}

void SafetensorsReader::readIndex() {
  const InputFile file(path);
  file.refuseLookalike(".json");
  const json::Object index = readJson(file, 0, file.size(), "the index");
  const json::Object *weightMap = index.getObject("weight_map");
  if (!weightMap)
    file.fail("the index has no \"weight_map\" object");

  std::map<StringRef, Entries> shards;
  for (const auto &[name, value] : *weightMap) {
    const StringRef shardName = value.getAsString().value_or("");
    if (shardName.empty() || shardName.starts_with("/") || shardName.contains("../"))
      file.fail("the index does not put tensor " + quote(name) + " in a file of its own folder");
    const auto [shard, isNew] = shards.try_emplace(shardName);
    if (isNew) {
      llvm::SmallString<128> shardPath = llvm::sys::path::parent_path(path);
      llvm::sys::path::append(shardPath, shardName);
      shard->second = readHeader(std::string(shardPath));
    }
    if (!entries.insert(shard->second.extract(name.str())).inserted)
      file.fail("the index puts tensor " + quote(name) + " in " + quote(shardName) +
                ", which lacks it");
  }
}

std::vector<std::string> SafetensorsReader::names() const {
  std::vector<std::string> result;
  result.reserve(entries.size());
  for (const auto &[name, entry] : entries)
    result.push_back(name);
  return result;
}

TensorType SafetensorsReader::typeOf(const std::string &name) const {
  if (!contains(name))
    throw FileError(path, "it has no tensor " + quote(name));
  const Entry &entry = entries.at(name);
  const ElementType *type = findElementType(&ElementType::safetensors, StringRef(entry.dtype));
  if (!type)
    entry.file->fail("tensor " + quote(name) + " has dtype " + quote(entry.dtype) +
                     ", which Kiln lacks");
  return {type->dtype, entry.shape};
}

HostTensor SafetensorsReader::read(const std::string &name) const {
  TensorType type = typeOf(name);
  const Entry &entry = entries.at(name);
  return {std::move(type), entry.file->read(entry.offset, entry.size, "the tensor")};
}

} // namespace kiln::tensorfile
