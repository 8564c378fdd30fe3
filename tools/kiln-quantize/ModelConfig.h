// A model's config.json.
#pragma once

#include "llvm/Support/JSON.h"

#include <string>

namespace kiln::quantize {

/// It keeps the file's text, since a parser and a printer would turn 1.0 into 1 and round large
/// integers. It takes the `Infinity` and `NaN` that Python writes.
class ModelConfig {
public:
  /// Throws `FileError`.
  explicit ModelConfig(const std::string &path);

  /// The model's, and then the language model's, where that has a config of its own.
  std::vector<std::string> modelTypes() const;
  /// False unless the config says that the head is not the embedding table.
  bool hasOwnHead() const;
  bool isQuantized() const;

  /// The file's text, with this as its "quantization_config".
  std::string textWith(const llvm::json::Value &quantization) const;

private:
  /// The whole config, and then the language model's part of it.
  std::vector<const llvm::json::Object *> scopes() const;

  std::string text;
  llvm::json::Object values;
};

} // namespace kiln::quantize
