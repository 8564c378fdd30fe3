#include "tools/kiln-quantize/Roles.h"

#include "llvm/ADT/STLExtras.h"

#include <set>

namespace kiln::quantize {
namespace {

using llvm::is_contained;

// clang-format off
/// Each row lists Linears that take the same input, and that engines stack into one matrix.
constexpr StringRef kFused[] = {
    // Attention, with the latent projections and the gates that some models add.
    "q_proj k_proj v_proj q_a_proj kv_a_proj_with_mqa b_proj f_a_proj g_proj g_a_proj "
        "o_gate_proj output_gate_proj index_q_proj index_k_proj",
    "query key value",  "query_proj key_proj value_proj",  "query_net key_net value_net",
    "q k v",  "q_lin k_lin v_lin",  "wq wk wv wq_a wkv wkv_a_with_mqa wgate weights_proj",
    "wq_du wk_dv wv_dv wr_du",
    // Gated MLPs.
    "gate_proj up_proj dense_h_to_4h",  "w1 w3",  "wi_0 wi_1",  "fc1 fc3",  "fc11 fc12",
    "c_fc_0 c_fc_1",
    // Linear attention.
    "in_proj_qkv in_proj_z",  "in_proj_b in_proj_a",
};
constexpr StringRef kOtherLinears[] = {
    "qkv_proj", "query_key_value", "Wqkv", "wqkv", "W_pack", "qkv", "kv_proj",
    "q_b_proj", "kv_b_proj", "wq_b", "wkv_b", "f_b_proj", "g_b_proj",
    "o_proj", "out_proj", "o", "wo", "Wo", "wo_ud", "out_lin", "dense",
    "gate_up_proj", "down_proj", "w2", "wi", "Wi", "fc2", "fc_in", "fc_out", "lin1", "lin2",
    "dense_4h_to_h", "up", "down", "in_proj", "in_proj_qkvz", "in_proj_ba",
};

/// GPT-2's names, which some models give to a Conv1D and others to a Linear.
constexpr StringRef kConv1dNames[] = {"c_attn", "q_attn", "c_proj", "c_fc", "c_fc2"};
constexpr StringRef kTypesWithConv1d[] = {
    "gpt2", "gpt-sw3", "openai-gpt", "imagegpt", "decision_transformer", "clvp", "jais", "btlm"};
constexpr StringRef kTypesWithLinears[] = {"gpt_bigcode", "gpt_neo", "starcoder2", "qwen", "exaone"};

constexpr StringRef kUsualStacks[] = {"model.layers", "layers", "transformer.h"};
constexpr StringRef kLanguageWords[] = {"language_model", "text_model", "llm."};
constexpr StringRef kTowerWords[] = {
    "vision", "visual", "image", "img", "video", "audio", "speech", "projector", "connector",
    "merger", "aligner", "resampler", "perceiver", "qformer"};
constexpr StringRef kHeadNames[] = {
    "lm_head", "embed_out", "unembed", "head", "output", "output_layer", "output_projection",
    "proj_out", "decoder", "vocab_projector", "generator_lm_head", "score", "classifier"};
constexpr StringRef kTokenTables[] = {
    "embed_tokens", "tok_embeddings", "word_embeddings", "word_embedding", "token_embedding",
    "embed_in", "embed", "embeddings", "embedding", "wte", "shared"};
constexpr StringRef kEmbeddingWords[] = {
    "embed", "_emb", "wte", "wpe", "position", "relative_attention_bias", "codebook"};
constexpr StringRef kRouterWords[] = {"router", ".gate.", "shared_expert_gate"};
constexpr StringRef kStateSpaceNames[] = {"dt_proj", "x_proj"};
// clang-format on

bool holdsAny(StringRef name, llvm::ArrayRef<StringRef> words) {
  return llvm::any_of(words, [&](StringRef word) { return name.contains_insensitive(word); });
}

/// The first name in the row of `kFused` that holds `leaf`, or nothing.
StringRef fusedRowOf(StringRef leaf) {
  for (StringRef row : kFused)
    if (is_contained(llvm::split(row, ' '), leaf))
      return row.split(' ').first;
  return "";
}

/// The role that a tensor's own name and rank show.
Role roleByName(StringRef name, size_t rank, StringRef modelType) {
  const StringRef module = parentOf(name), leaf = leafOf(module);
  const bool isWeight = name.ends_with(".weight");
  if (isWeight && layerOf(name).empty() && is_contained(kHeadNames, leaf) &&
      !holdsAny(parentOf(module), kTowerWords))
    return Role::Head;
  if (holdsAny(name, kTowerWords))
    return Role::Tower;
  if (name.contains("lm_head"))
    return Role::Head;
  if (llvm::any_of(componentsOf(module), [](StringRef part) { return part.starts_with("mtp"); }))
    return Role::Draft;
  if (holdsAny(name, kEmbeddingWords) || is_contained(kTokenTables, leaf))
    return Role::Embedding;
  if (holdsAny(name, kRouterWords))
    return Role::Router;
  if (!isWeight || rank != 2)
    return holdsAny(name, {"experts", "moe."}) && !name.contains("bias") ? Role::StackedExperts
                                                                         : Role::NotAMatrix;
  if (is_contained(kStateSpaceNames, leaf))
    return Role::StateSpace;
  if (is_contained(kConv1dNames, leaf)) {
    if (is_contained(kTypesWithConv1d, modelType))
      return Role::Transposed;
    return is_contained(kTypesWithLinears, modelType) ? Role::Linear : Role::MaybeTransposed;
  }
  return !fusedRowOf(leaf).empty() || is_contained(kOtherLinears, leaf) ? Role::Linear
                                                                        : Role::Unknown;
}

/// DeepSeek's and GLM's follow the model's own layers, and differ by the projection of their input.
void findDraftLayers(std::map<std::string, Role> &roles) {
  std::set<StringRef> drafts;
  for (const auto &[name, role] : roles)
    if (name.ends_with(".eh_proj.weight") && !layerOf(name).empty())
      drafts.insert(layerOf(name));
  for (auto &[name, role] : roles)
    if (drafts.contains(layerOf(name)))
      role = Role::Draft;
}

/// The most components that `path` shares with any of `others`, from the start.
int closenessTo(StringRef path, llvm::ArrayRef<StringRef> others) {
  int most = 0;
  const Components ours = componentsOf(path);
  for (StringRef other : others)
    most = std::max<int>(most, std::ranges::mismatch(ours, componentsOf(other)).in1 - ours.begin());
  return most;
}

/// A tower may have any name, and its Linears are named like the language model's. But of the
/// stacks of layers, the language model's has a usual name or is the closest to the token table,
/// and a tower's is close to the convolution that cuts its input into patches. Linears elsewhere
/// become unknown.
void doubtLinearsElsewhere(std::map<std::string, Role> &roles, const StoredTypes &tensors) {
  std::vector<StringRef> tokenTables, convolutions;
  std::set<StringRef> stacks;
  for (const auto &[name, role] : roles) {
    const bool isMatrix = tensors.at(name).shape.size() == 2;
    if (!layerOf(name).empty()) {
      if (role == Role::Linear)
        stacks.insert(parentOf(layerOf(name)));
    } else if (role == Role::Embedding && isMatrix) {
      if (is_contained(kTokenTables, leafOf(parentOf(name))))
        tokenTables.emplace_back(name);
    } else if (!isMatrix && role != Role::StackedExperts && name.ends_with(".weight")) {
      convolutions.emplace_back(name);
    }
  }
  if (stacks.empty())
    return;

  auto likelihood = [&](StringRef stack) {
    const int depth = tokenTables.empty() ? 0 : stack.count('.');
    const bool isUsual = is_contained(kUsualStacks, stack) || holdsAny(stack, kLanguageWords);
    return std::tuple(isUsual, closenessTo(stack, tokenTables), -closenessTo(stack, convolutions),
                      -depth);
  };
  const auto best = likelihood(*std::ranges::max_element(stacks, {}, likelihood));
  std::erase_if(stacks, [&](StringRef stack) { return likelihood(stack) != best; });
  for (auto &[name, role] : roles) {
    const StringRef layer = layerOf(name);
    if (role == Role::Linear &&
        (layer.empty() ? !tokenTables.empty() : !stacks.contains(parentOf(layer))))
      role = Role::Unknown;
  }
}

} // namespace

std::map<std::string, Role> findRoles(const StoredTypes &tensors, StringRef modelType) {
  std::map<std::string, Role> roles;
  for (const auto &[name, type] : tensors)
    if (type.shape.size() >= 2)
      roles[name] = roleByName(name, type.shape.size(), modelType);
  findDraftLayers(roles);
  doubtLinearsElsewhere(roles, tensors);
  return roles;
}

bool looksLikeAModel(const std::map<std::string, Role> &roles) {
  const bool hasEmbedding = is_contained(llvm::make_second_range(roles), Role::Embedding);
  return llvm::any_of(roles, [&](const auto &entry) {
    const auto &[name, role] = entry;
    // Anyone may call a matrix "fc1" or "q", but "q_proj" is a model's.
    return role == Role::Linear &&
           (leafOf(parentOf(name)).contains('_') || (hasEmbedding && !layerOf(name).empty()));
  });
}

llvm::ArrayRef<StringRef> towerWords() { return kTowerWords; }
llvm::ArrayRef<StringRef> headNames() { return kHeadNames; }

std::string fusedModuleOf(StringRef module, StringRef modelType) {
  StringRef row = fusedRowOf(leafOf(module));
  if (module.ends_with("attn.gate_proj"))
    row = fusedRowOf("q_proj");
  else if (modelType == "qwen" &&
           leafOf(module) == "w2") // Its gate; elsewhere the down projection.
    row = fusedRowOf("w1");
  return row.empty() ? module.str() : (module.drop_back(leafOf(module).size()) + row).str();
}

} // namespace kiln::quantize
