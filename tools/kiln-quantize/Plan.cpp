#include "tools/kiln-quantize/Plan.h"

#include "tools/kiln-quantize/Quantizer.h"
#include "tools/tensorfile/FileError.h"

#include <set>

namespace kiln::quantize {
namespace {

using tensorfile::StoredType;

constexpr Remark note(StringRef text) { return {false, text}; }
constexpr Remark warning(StringRef text) { return {true, text}; }

struct Choice {
  bool isQuantized = false;
  std::optional<Remark> remark;
};

Choice keep(Remark remark) { return {false, remark}; }

bool holdsAny(StringRef name, llvm::ArrayRef<std::string> texts) {
  return llvm::any_of(texts, [&](StringRef text) { return !text.empty() && name.contains(text); });
}

bool isWideFloat(const StoredType &type) {
  return llvm::is_contained({"BF16", "F16", "F32"}, type.dtype);
}

Remark whyKept(Role role) {
  switch (role) {
  case Role::Embedding:
    return note("kept, as embeddings");
  case Role::Head:
    return note("kept, as heads");
  case Role::Router:
    return note("kept, as routers");
  case Role::Tower:
    return note("kept, as parts of a vision or audio tower");
  case Role::Draft:
    return note("kept, as layers for multi-token prediction");
  case Role::StateSpace:
    return note("kept, as state-space parameters");
  case Role::NotAMatrix:
    return note("kept, as convolutions or other parameters that are not a Linear's weight");
  case Role::StackedExperts:
    return warning("left out, as experts that are stacked in one tensor");
  case Role::Transposed:
    return warning("left out, as Conv1D weights of [in, out], which engines do not load in NVFP4");
  case Role::MaybeTransposed:
    return warning("left out, as no config tells whether they are a Linear's [out, in] or a "
                   "Conv1D's [in, out]; if they are a Linear's, name them with --linear");
  case Role::Linear:
  case Role::Unknown:
    break;
  }
  return warning("left out, as not known to be the weights of a language model's Linears; if they "
                 "are, name them with --linear");
}

/// What `--keep` gives up by replacing its default. A folder does not load with a packed table.
bool isGivenUpByKeep(StringRef name, Role role, const Request &request) {
  if (!request.keep || (role != Role::Embedding && role != Role::Head))
    return false;
  if (request.mustLoad)
    return request.hasOwnHead && leafOf(parentOf(name)) == "lm_head";
  return holdsAny(name, {"embed", "lm_head", "wte", "wpe"});
}

Choice chooseByRole(StringRef name, Role role, const Request &request, bool isModel) {
  const bool isInDoubt = role == Role::Unknown || role == Role::MaybeTransposed;
  if (role == Role::Linear || (isInDoubt && holdsAny(name, request.linear)))
    return {true, std::nullopt};
  if (isGivenUpByKeep(name, role, request))
    return {true, warning("quantised, although embeddings or heads, as --keep does not name them")};
  if (role == Role::Unknown && !isModel && !request.mustLoad)
    return {true, warning("quantised as matrices of [out, in], although their names do not show "
                          "what they are; --keep leaves one alone")};
  return keep(whyKept(role));
}

Choice choose(StringRef name, const StoredType &type, Role role, const Request &request,
              bool isModel) {
  if (request.keep && holdsAny(name, *request.keep))
    return keep(note("kept, by --keep"));
  const Choice choice = chooseByRole(name, role, request, isModel);
  if (!choice.isQuantized)
    return choice;
  if (!name.ends_with(".weight") || type.shape.size() != 2)
    return keep(whyKept(role));
  if (!isWideFloat(type))
    return keep(warning("left out, as not bf16, f16 or f32"));
  if (type.shape[1] % kBlock != 0 || llvm::is_contained(type.shape, 0))
    return keep(warning("left out, as empty or not a multiple of 16 wide"));
  return choice;
}

void refuseIfQuantized(const std::string &name, const StoredType &type, Role role) {
  const bool isPacked = name.ends_with(".qweight") || name.ends_with(".weight_packed");
  if (isPacked || (role == Role::Linear && !isWideFloat(type) && type.dtype != "F64"))
    throw std::runtime_error("the model is quantised already: " + tensorfile::quote(name) + " is " +
                             type.dtype + "; start from its bf16, f16 or f32 weights");
}

/// Engines build a fused matrix in one format, and so all the experts of a layer.
void keepWholeModules(std::map<std::string, Choice> &choices,
                      const std::map<std::string, Role> &roles, const Request &request) {
  auto unitOf = [&](StringRef name) {
    return expertsOf(name).empty() ? fusedModuleOf(parentOf(name), request.modelType)
                                   : expertsOf(name).str();
  };
  std::set<std::string> keptUnits;
  for (const auto &[name, choice] : choices)
    if (!choice.isQuantized && llvm::is_contained({Role::Linear, Role::Unknown}, roles.at(name)))
      keptUnits.insert(unitOf(name));
  for (auto &[name, choice] : choices) {
    if (!choice.isQuantized || !keptUnits.contains(unitOf(name)))
      continue;
    if (request.mustLoad)
      choice = keep(warning("left out, as engines fuse them with a weight that is kept"));
    else
      choice.remark = warning("quantised, although engines fuse them with a weight that is kept");
  }
}

} // namespace

Plan makePlan(const StoredTypes &tensors, const Request &request) {
  const std::map<std::string, Role> roles = findRoles(tensors, request.modelType);
  const bool isModel = looksLikeAModel(roles);
  std::map<std::string, Choice> choices;
  for (const auto &[name, role] : roles) {
    if (isModel || request.mustLoad)
      refuseIfQuantized(name, tensors.at(name), role);
    choices[name] = choose(name, tensors.at(name), role, request, isModel);
  }
  keepWholeModules(choices, roles, request);

  Plan plan;
  for (const auto &[name, choice] : choices) {
    if (choice.isQuantized)
      plan.quantized[name] = fusedModuleOf(parentOf(name), request.modelType);
    else
      plan.kept[name] = roles.at(name);
    if (choice.remark)
      plan.remarks[*choice.remark].push_back(name);
  }
  return plan;
}

} // namespace kiln::quantize
