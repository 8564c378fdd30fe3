#include "runtime/interface/Agreement.h"

#include "support/Try.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSet.h"

namespace kiln::runtime {
namespace {

using support::Axis;
using support::Parameter;
using support::Signature;
using Role = support::Argument::Role;

/// Far above any GPU's, and low enough that no sum or product of a launch's sizes wraps.
constexpr unsigned kMostSharedBytes = 1 << 20;
constexpr unsigned kMostThreads = support::kMaxWarps * support::kWarpSize;

llvm::Error require(bool holds, const llvm::Twine &fault) {
  return holds ? llvm::Error::success() : llvm::createStringError(fault);
}

bool isExtent(const Signature &signature, llvm::StringRef name) {
  return llvm::is_contained(signature.extents, name);
}

bool isConstant(const Signature &signature, llvm::StringRef name) {
  const Parameter *parameter = signature.findParameter(name);
  return parameter && parameter->kind == Parameter::Kind::Const;
}

bool readsKnownNames(const Signature &signature, const support::Formula &formula) {
  return llvm::all_of(formula.names, [&](const std::string &name) {
    return isExtent(signature, name) || isConstant(signature, name);
  });
}

bool isSound(const Signature &signature, const Axis &axis) {
  if (axis.kind == Axis::Kind::Computed)
    return readsKnownNames(signature, axis.formula);
  const std::string &name = axis.formula.text;
  return axis.formula.names == std::vector{name} &&
         (axis.kind == Axis::Kind::Extent ? isExtent : isConstant)(signature, name);
}

bool isSound(const Signature &signature, const Parameter &parameter) {
  const bool hasType = parameter.dtype || signature.findTypeParameter(parameter.typeParameter);
  if (parameter.defaultValue && !readsKnownNames(signature, *parameter.defaultValue))
    return false;
  if (parameter.kind == Parameter::Kind::Const)
    return parameter.shape.empty() && !parameter.optional;
  if (parameter.kind == Parameter::Kind::Scalar)
    return parameter.shape.empty() && hasType;
  return hasType && !parameter.defaultValue &&
         llvm::all_of(parameter.shape, [&](const Axis &axis) { return isSound(signature, axis); });
}

bool hasDistinctNames(const Signature &signature) {
  llvm::StringSet<> names;
  auto isNew = [&](const std::string &name) { return names.insert(name).second; };
  return std::ranges::all_of(signature.parameters, isNew, &Parameter::name) &&
         std::ranges::all_of(signature.typeParameters, isNew, &support::TypeParameter::name) &&
         llvm::all_of(signature.extents, isNew);
}

bool isLoweringOf(const support::LoweredFormula &lowered, const support::Formula &written) {
  return lowered.steps.empty() || lowered.names == written.names;
}

bool isSound(const support::LaunchShape &shape) {
  return shape.threads <= kMostThreads && shape.slots > 0 && shape.slots <= shape.threads &&
         shape.pack > 0 && shape.pack <= support::kMaxTileElements && shape.cluster > 0 &&
         shape.cluster <= support::kMaxCluster && shape.sharedBytes <= kMostSharedBytes;
}

bool isSound(const support::ShapeChooser &chooser) {
  const support::Teams &teams = chooser.teams;
  auto isCount = [](unsigned count, unsigned most) {
    return count <= most && (count == 0 || std::has_single_bit(count));
  };
  return teams.threads <= kMostThreads && isCount(teams.perBlock, support::kMaxWarps) &&
         isCount(teams.slots, support::kMaxWarps) && isCount(teams.cluster, support::kMaxCluster) &&
         chooser.maxCluster > 0 && isCount(chooser.maxCluster, support::kMaxCluster) &&
         std::max({teams.teamBytes, teams.programBytes, teams.keptBytes}) <= kMostSharedBytes;
}

/// A launch that cannot map a tensor asks for code that does not assume its alignment.
bool isSound(const Signature &signature, const VariantInterface &variant,
             const support::TensorMap &map) {
  const Guard *address = llvm::find_if(llvm::ArrayRef(variant.guards), [&](const Guard &guard) {
    return guard.argument.role == Role::Address && guard.argument.name == map.tensor;
  });
  if (address == llvm::ArrayRef(variant.guards).end())
    return false;
  const Parameter &tensor = *signature.findParameter(map.tensor);
  return address->assumption.isPassed() && address->assumption.value >= support::kMaxAccessBytes &&
         map.axes.size() == tensor.shape.size() &&
         map.elementBytes == support::byteSize(variant.specialization.dtypeOf(tensor));
}

} // namespace

llvm::Error checkSignature(const Signature &signature) {
  KILN_TRY(require(hasDistinctNames(signature), "the signature has a name twice"));
  for (const support::TypeParameter &type : signature.typeParameters)
    KILN_TRY(require(!type.choices.empty(), "type parameter '" + type.name + "' has no choices"));
  for (const Parameter &parameter : signature.parameters)
    KILN_TRY(require(isSound(signature, parameter),
                     "parameter '" + parameter.name + "' does not agree with the signature"));
  for (const auto [output, input] : signature.inplace)
    KILN_TRY(require(std::max(output, input) < signature.parameters.size(),
                     "'inplace' names a parameter that there is not"));
  return llvm::Error::success();
}

llvm::Error checkSpecialization(const Signature &signature,
                                const support::Specialization &specialization) {
  for (const support::TypeParameter &type : signature.typeParameters) {
    const auto chosen = specialization.types.find(type.name);
    KILN_TRY(require(chosen != specialization.types.end() &&
                         llvm::is_contained(type.choices, chosen->second),
                     "type parameter '" + type.name + "' has none of its choices"));
  }
  return require(!specialization.check, "the code is for a checked run");
}

llvm::Error checkFormulas(const Signature &signature, const support::Formulas &formulas) {
  KILN_TRY(checkSpecialization(signature, formulas.chosen));
  KILN_TRY(require(formulas.parameters.size() == signature.parameters.size(),
                   "there are not formulas for each parameter"));
  for (auto [parameter, lowered] : llvm::zip_equal(signature.parameters, formulas.parameters)) {
    const bool hasDefault = parameter.defaultValue
                                ? isLoweringOf(lowered.defaultValue, *parameter.defaultValue)
                                : lowered.defaultValue.steps.empty() &&
                                      (parameter.kind != Parameter::Kind::Const ||
                                       formulas.chosen.constants.contains(parameter.name));
    KILN_TRY(require(hasDefault && std::ranges::equal(lowered.shape, parameter.shape, isLoweringOf,
                                                      {}, &Axis::formula),
                     "the formulas of '" + parameter.name + "' are not its own"));
  }
  return llvm::Error::success();
}

llvm::Error checkVariant(const Signature &signature, const VariantInterface &variant) {
  KILN_TRY(
      require(std::ranges::equal(variant.guards, argumentsOf(signature, variant.specialization), {},
                                 &Guard::argument),
              "the variant's arguments are not its kernel's"));
  KILN_TRY(require(isSound(variant.launch) && (!variant.chooser || isSound(*variant.chooser)),
                   "no GPU could launch the variant's blocks"));
  for (const support::TensorMap &map : variant.maps)
    KILN_TRY(require(isSound(signature, variant, map),
                     "the map of '" + map.tensor + "' does not agree with that tensor"));
  return llvm::Error::success();
}

} // namespace kiln::runtime
