// The two conventions for an NVFP4 model: the names of its tensors, and what its configs say.
#pragma once

#include "tools/kiln-quantize/ModelConfig.h"
#include "tools/kiln-quantize/Plan.h"
#include "tools/kiln-quantize/Quantizer.h"

namespace kiln::quantize {

enum class Layout : uint8_t { ModelOptimizer, CompressedTensors };

inline constexpr StringRef kConfigFile = "config.json";
inline constexpr StringRef kModelOptimizerFile = "hf_quant_config.json";

/// The tensors that stand for one weight.
StoredTypes packedTypes(Layout layout, const std::string &weight, std::span<const int64_t> shape);
std::map<std::string, HostTensor> packedTensors(Layout layout, const std::string &weight,
                                                Quantized quantized);

/// The text of each config file, by its name.
std::map<std::string, std::string> configFiles(Layout layout, const ModelConfig &config,
                                               const Plan &plan);
/// Whether a config.json's text names either layout's format.
bool isWrittenConfig(StringRef text);

} // namespace kiln::quantize
