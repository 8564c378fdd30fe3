// Writes a .safetensors file, a tensor at a time, whole or not at all.
#pragma once

#include "tools/tensorfile/HostTensor.h"
#include "tools/tensorfile/OutputFile.h"
#include "tools/tensorfile/StoredType.h"

#include <map>
#include <string>

namespace kiln::tensorfile {

/// The header comes first in the file, so every tensor is declared at the start. They may then be
/// written in any order. Each is aligned to its elements. Everything here throws `FileError`.
class SafetensorsWriter {
public:
  SafetensorsWriter(std::string path, const std::map<std::string, StoredType> &types,
                    const std::map<std::string, std::string> &metadata = {});

  /// The order in which they lie in the file. A pipe that is written in it needs no temporary file.
  const std::vector<std::string> &names() const { return order; }

  void write(const std::string &name, const HostTensor &tensor);
  void writeBytes(const std::string &name, std::span<const std::byte> bytes);
  /// Makes the file appear, once every tensor is written.
  void commit();

private:
  struct Slot {
    StoredType type;
    uint64_t offset = 0;
  };

  const Slot &slotOf(const std::string &name) const;
  void writeHeaderOnce();

  OutputFile file;
  /// Held back until a tensor comes, so that a failed run leaves a stream empty.
  std::string header;
  std::vector<std::string> order;
  std::map<std::string, Slot> unwritten;
  uint64_t dataStart = 0;
};

} // namespace kiln::tensorfile
