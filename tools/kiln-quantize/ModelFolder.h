// The files of a model's folder: those that are read, copied, written and replaced.
#pragma once

#include "tools/kiln-quantize/StagedFolder.h"
#include "tools/kiln-quantize/Weights.h"

namespace kiln::quantize {

/// The folder whose config.json would describe the checkpoint `input`: itself, or the one that it
/// is the model of. With `orOnlyModel`, it may have any name if no other file has the model's.
std::optional<Path> findModelFolder(const Path &input, bool orOnlyModel);

/// A quantised model that is being written to a folder. Everything here throws `FileError`.
class ModelFolder {
public:
  /// Refuses a destination where anything but an earlier quantised model would be lost. `configs`
  /// are texts, by their files' names.
  ModelFolder(const Path &source, const Path &destination, const SafetensorsReader &input,
              const Weights &weights, std::map<std::string, std::string> configs);

  /// Where to write the weights. They are sharded as the input is.
  const Shards &weightFiles() const { return stagedShards; }
  /// Writes the other files, and makes the model appear.
  void commit() const;
  /// Names the files that were not copied, and those of the destination that loaders may misuse.
  void printRemarks() const;

private:
  std::map<std::string, std::string> texts;
  std::optional<StagedFolder> staged;
  Shards stagedShards;
  std::vector<std::string> notCopied, leftOver;
};

} // namespace kiln::quantize
