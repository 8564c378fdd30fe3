// Reads .safetensors files, and checkpoints that are sharded over several.
#pragma once

#include "tools/tensorfile/HostTensor.h"
#include "tools/tensorfile/StoredType.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace kiln::tensorfile {

class InputFile;

using Metadata = std::map<std::string, std::string>;

/// Opening reads and checks the headers alone. Each tensor is mapped when it is asked for, and
/// unmapped when it is dropped. Everything here throws `FileError`.
class SafetensorsReader {
public:
  /// `path` is a .safetensors file, a .json index of shards, or a folder that holds
  /// model.safetensors or, failing that, model.safetensors.index.json.
  explicit SafetensorsReader(const std::string &path);

  /// In alphabetical order.
  std::vector<std::string> names() const;
  bool contains(const std::string &name) const { return entries.contains(name); }
  const Metadata &metadata() const { return fileMetadata; }

  TensorType typeOf(const std::string &name) const;
  HostTensor read(const std::string &name) const;

  /// These take every dtype of the format. The bytes come as a vector of u8.
  StoredType storedTypeOf(const std::string &name) const;
  HostTensor readBytes(const std::string &name) const;
  /// The path of the shard that holds it.
  const std::string &fileOf(const std::string &name) const;

  struct Entry {
    std::shared_ptr<const InputFile> file;
    std::string dtype; ///< As spelt: a type that Kiln lacks fails only if that tensor is used.
    std::vector<int64_t> shape;
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  using Entries = std::map<std::string, Entry>;

private:
  const Entry &entryOf(const std::string &name) const;
  Entries readHeader(const std::string &filePath);
  void readIndex();

  std::string path;
  Entries entries;
  Metadata fileMetadata;
};

} // namespace kiln::tensorfile
