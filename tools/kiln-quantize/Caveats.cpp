#include "tools/kiln-quantize/Caveats.h"

#include <set>

namespace kiln::quantize {
namespace {

// clang-format off
/// Their code touches a packed Linear's `weight`, or renames a kept module past recognition.
constexpr StringRef kTypesToDequantize[] = {
    "cohere_asr", "cohere_asr_v2", "cosmos3_edge", "cosmos3_omni", "ctrl", "ergo", "falcon",
    "falcon_mamba", "flaubert", "gpt_bigcode", "hy_v4", "hy_v4_vl", "ibert", "inkling2",
    "inkling2_loop", "inkling2_loop_text", "inkling2_text", "longt5", "mamba", "mamba2",
    "modernbert", "modernbert-decoder", "modernvbert", "molmo3", "mt5", "nanochat", "nemo_speechlm",
    "neomme", "pi0", "pi05", "pop2piano", "recurrent_gemma", "rwkv", "switch_transformers", "t5",
    "ultravbert", "umt5", "xlm", "zamba"};
/// It splits, joins or reshapes their tensors as it reads them.
constexpr StringRef kTypesThatFail[] = {
    "glm5_next", "gte", "hrm_text", "inkling_mm_model", "jina_embeddings_v3", "lara_mini", "llama4",
    "llama4_text", "minimax_m3_vl", "nomic_bert", "olmo_hybrid", "ovis2_5", "qianfan_ocr"};
// clang-format on

/// The modules that hold a tensor for each expert.
std::set<StringRef> findSeparateExperts(const Plan &plan) {
  std::set<StringRef> modules;
  for (const std::string &name : llvm::concat<const std::string>(
           llvm::make_first_range(plan.quantized), llvm::make_first_range(plan.kept)))
    if (const StringRef experts = expertsOf(name);
        !experts.empty() && isNumber(StringRef(name).substr(experts.size() + 1).split('.').first))
      modules.insert(experts);
  return modules;
}

} // namespace

void addTransformersCaveats(Plan &plan, const StoredTypes &tensors, const ModelConfig &config) {
  for (StringRef experts : findSeparateExperts(plan))
    plan.remarks[{true, "load this model in vLLM: Transformers 5.27 drops the global scales of "
                        "these experts, and gives wrong results with no error"}]
        .push_back(experts.str());

  if (const std::string &dtype = tensors.at(plan.quantized.begin()->first).dtype; dtype != "BF16")
    plan.remarks[{false,
                  "Transformers 5.27 unpacks weights to bf16, so it needs dtype=\"bfloat16\" "
                  "for a model that is"}]
        .push_back(dtype);

  for (const std::string &type : config.modelTypes()) {
    if (llvm::is_contained(kTypesThatFail, type))
      plan.remarks[{true, "Transformers 5.27 does not load a quantised model of this type"}]
          .push_back(type);
    else if (llvm::is_contained(kTypesToDequantize, type))
      plan.remarks[{true, "Transformers 5.27 needs quantization_config=CompressedTensorsConfig("
                          "dequantize=True) to load a model of this type"}]
          .push_back(type);
  }
}

} // namespace kiln::quantize
