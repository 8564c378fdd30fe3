#include "tools/tensorfile/SafetensorsWriter.h"

#include "tools/tensorfile/FileError.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"

#include <algorithm>

namespace kiln::tensorfile {

namespace json = llvm::json;

SafetensorsWriter::SafetensorsWriter(std::string path,
                                     const std::map<std::string, StoredType> &types,
                                     const std::map<std::string, std::string> &metadata)
    : file(std::move(path)) {
  // With the widest elements first, every tensor is aligned, though the format allows no padding.
  for (unsigned size : {8, 4, 2, 1})
    for (const auto &[name, type] : types)
      if (std::max(type.bits() / 8, 1U) == size)
        order.push_back(name);

  json::Object entries;
  for (const auto &[key, text] : metadata)
    entries.try_emplace("__metadata__", json::Object())
        .first->second.getAsObject()
        ->insert({key, text});
  int64_t end = 0;
  for (const std::string &name : order) {
    const StoredType &type = types.at(name);
    const int64_t begin = end;
    if (name == "__metadata__" || !json::isUTF8(name))
      throw FileError(file.name(), "the format allows no tensor named " + quote(name));
    if (!type.byteSize() || __builtin_add_overflow(begin, *type.byteSize(), &end))
      throw FileError(file.name(), "tensor " + quote(name) + " is too large for any file");
    entries[name] =
        json::Object{{"dtype", type.dtype}, {"shape", type.shape}, {"data_offsets", {begin, end}}};
    unwritten[name] = {type, static_cast<uint64_t>(begin)};
  }

  header.resize(sizeof(uint64_t));
  llvm::raw_string_ostream(header) << json::Value(std::move(entries));
  dataStart = llvm::alignTo(header.size(), 64);
  header.resize(dataStart, ' ');
  llvm::support::endian::write64le(header.data(), dataStart - sizeof(uint64_t));
}

void SafetensorsWriter::writeHeaderOnce() {
  file.writeAt(0, std::as_bytes(std::span(header)));
  header.clear();
}

const SafetensorsWriter::Slot &SafetensorsWriter::slotOf(const std::string &name) const {
  if (!unwritten.contains(name))
    throw FileError(file.name(), "tensor " + quote(name) + " is undeclared or already written");
  return unwritten.at(name);
}

void SafetensorsWriter::write(const std::string &name, const HostTensor &tensor) {
  if (slotOf(name).type != tensor.type())
    throw FileError(file.name(), "tensor " + quote(name) + " lacks its declared dtype or shape");
  writeBytes(name, tensor.bytes());
}

void SafetensorsWriter::writeBytes(const std::string &name, std::span<const std::byte> bytes) {
  const Slot &slot = slotOf(name);
  if (slot.type.byteSize() != std::ssize(bytes))
    throw FileError(file.name(), "tensor " + quote(name) + " lacks its declared size");
  writeHeaderOnce();
  file.writeAt(dataStart + slot.offset, bytes);
  unwritten.erase(name);
}

void SafetensorsWriter::commit() {
  if (!unwritten.empty())
    throw FileError(file.name(), "tensor " + quote(unwritten.begin()->first) + " is not written");
  writeHeaderOnce();
  file.commit();
}

} // namespace kiln::tensorfile
