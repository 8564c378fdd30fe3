#include "tools/kiln-quantize/Layout.h"

#include "tools/kiln-quantize/Exclusions.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <limits>

namespace kiln::quantize {
namespace {

namespace json = llvm::json;

constexpr StringRef kAlgorithm = "W4A16_NVFP4"; // The activations are not quantised.
constexpr StringRef kFormat = "nvfp4-pack-quantized";

struct Spelling {
  std::string codes, scales, globalScale;
  TensorType globalScaleType;
};

Spelling spell(Layout layout, const std::string &weight) {
  if (layout == Layout::ModelOptimizer)
    return {weight, weight + "_scale", weight + "_scale_2", {DType::F32, {}}};
  return {weight + "_packed", weight + "_scale", weight + "_global_scale", {DType::F32, {1}}};
}

json::Object weightFormat() {
  return json::Object{
      {"num_bits", 4}, {"type", "float"}, {"group_size", kBlock}, {"dynamic", false}};
}

json::Object groupOfLinears(json::Object group) {
  group["targets"] = json::Array{"Linear"};
  return json::Object{{"group_0", std::move(group)}};
}

std::map<std::string, std::string> modelOptimizerFiles(const ModelConfig &config,
                                                       const Plan &plan) {
  // Loaders know the layout by this name.
  const json::Value producer = json::Object{{"name", "modelopt"}, {"version", "kiln-" + version()}};
  const json::Value excluded = listExcludedModules(plan);
  const json::Value inConfig =
      json::Object{{"quant_method", "modelopt"},
                   {"quant_algo", kAlgorithm},
                   {"group_size", kBlock},
                   {"config_groups", groupOfLinears(json::Object{{"weights", weightFormat()}})},
                   {"ignore", excluded},
                   {"producer", producer}};
  const json::Value onItsOwn =
      json::Object{{"producer", producer},
                   {"quantization", json::Object{{"quant_algo", kAlgorithm},
                                                 {"kv_cache_quant_algo", nullptr},
                                                 {"group_size", kBlock},
                                                 {"exclude_modules", excluded}}}};
  return {{kConfigFile.str(), config.textWith(inConfig)},
          {kModelOptimizerFile.str(), llvm::formatv("{0:2}\n", onItsOwn)}};
}

json::Value compressedTensorsConfig(const Plan &plan) {
  json::Object weights = weightFormat();
  weights["strategy"] = "tensor_group";
  weights["symmetric"] = true;
  weights["scale_dtype"] = "torch.float8_e4m3fn";
  json::Object group{{"format", kFormat},
                     {"weights", std::move(weights)},
                     {"input_activations", nullptr},
                     {"output_activations", nullptr}};
  return json::Object{
      {"quant_method", "compressed-tensors"}, {"format", kFormat},
      {"quantization_status", "compressed"},  {"config_groups", groupOfLinears(std::move(group))},
      {"kv_cache_scheme", nullptr},           {"ignore", listIgnoredModules(plan)}};
}

} // namespace

StoredTypes packedTypes(Layout layout, const std::string &weight, std::span<const int64_t> shape) {
  const Spelling names = spell(layout, weight);
  return {{names.codes, codesType(shape)},
          {names.scales, scalesType(shape)},
          {names.globalScale, names.globalScaleType}};
}

std::map<std::string, HostTensor> packedTensors(Layout layout, const std::string &weight,
                                                Quantized quantized) {
  const Spelling names = spell(layout, weight);
  // compressed-tensors divides by its global scale.
  const float value = layout == Layout::ModelOptimizer
                          ? quantized.globalScale
                          : std::min(1 / quantized.globalScale, std::numeric_limits<float>::max());
  HostTensor globalScale(names.globalScaleType);
  std::memcpy(globalScale.mutableBytes().data(), &value, sizeof(value));

  std::map<std::string, HostTensor> tensors;
  tensors.emplace(names.codes, std::move(quantized.codes));
  tensors.emplace(names.scales, std::move(quantized.scales));
  tensors.emplace(names.globalScale, std::move(globalScale));
  return tensors;
}

std::map<std::string, std::string> configFiles(Layout layout, const ModelConfig &config,
                                               const Plan &plan) {
  if (layout == Layout::ModelOptimizer)
    return modelOptimizerFiles(config, plan);
  return {{kConfigFile.str(), config.textWith(compressedTensorsConfig(plan))}};
}

bool isWrittenConfig(StringRef text) { return text.contains(kAlgorithm) || text.contains(kFormat); }

} // namespace kiln::quantize
