#include "tools/tensorfile/SafetensorsReader.h"

#include "tools/tensorfile/ElementType.h"
#include "tools/tensorfile/FileError.h"
#include "tools/tensorfile/InputFile.h"
#include "tools/tensorfile/JsonObject.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace kiln::tensorfile {
namespace {

namespace json = llvm::json;
using llvm::StringRef;
using llvm::Twine;
using Entry = SafetensorsReader::Entry;

constexpr uint64_t kLengthSize = 8;
constexpr uint64_t kMaxHeaderSize = 100'000'000; // The format's own limit.

json::Object readJson(const InputFile &file, uint64_t offset, uint64_t size, const Twine &what) {
  if (size > kMaxHeaderSize)
    file.fail(what + " takes " + Twine(size) + " bytes; the limit is " + Twine(kMaxHeaderSize));
  const auto buffer = file.read(offset, size, what);
  return parseJsonObject(file, buffer->getBuffer(), what);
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

const Entry &SafetensorsReader::entryOf(const std::string &name) const {
  if (!contains(name))
    throw FileError(path, "it has no tensor " + quote(name));
  return entries.at(name);
}

TensorType SafetensorsReader::typeOf(const std::string &name) const {
  const Entry &entry = entryOf(name);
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

StoredType SafetensorsReader::storedTypeOf(const std::string &name) const {
  const Entry &entry = entryOf(name);
  StoredType type{entry.dtype, entry.shape};
  if (type.bits() == 0)
    entry.file->fail("tensor " + quote(name) + " has dtype " + quote(entry.dtype) +
                     ", which Kiln does not know");
  if (type.byteSize() != static_cast<int64_t>(entry.size))
    entry.file->fail("tensor " + quote(name) + " is " + entry.dtype + formatShape(entry.shape) +
                     ", which does not take the " + Twine(entry.size) +
                     " bytes that its \"data_offsets\" span");
  return type;
}

HostTensor SafetensorsReader::readBytes(const std::string &name) const {
  const Entry &entry = entryOf(name);
  return {{DType::U8, {static_cast<int64_t>(entry.size)}},
          entry.file->read(entry.offset, entry.size, "the tensor")};
}

const std::string &SafetensorsReader::fileOf(const std::string &name) const {
  return entryOf(name).file->name();
}

} // namespace kiln::tensorfile
