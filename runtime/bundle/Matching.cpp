#include "runtime/bundle/Matching.h"

#include "runtime/device/cuda/FitRegisters.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <tuple>

namespace kiln::runtime {
namespace {

using support::Assumption;
using support::Constant;
using support::Specialization;

/// A replacement by the value that a constant has anyway is no replacement.
void resolveFileConstants(const BundledChoice &choice, Specialization &wanted) {
  const Specialization &chosen = choice.formulas.chosen;
  for (const auto &[name, value] : choice.fileConstants.constants) {
    const auto given = wanted.constants.find(name);
    if (given == wanted.constants.end())
      continue;
    given->second =
        support::conformed(given->second, support::typeOf(value)).value_or(given->second);
    if (support::isSame(given->second, value) && !chosen.constants.contains(name))
      wanted.constants.erase(given);
  }
  for (const auto &[name, dtype] : choice.fileConstants.types)
    if (const auto given = wanted.types.find(name);
        given != wanted.types.end() && given->second == dtype && !chosen.types.contains(name))
      wanted.types.erase(given);
}

void resolveConstant(const std::string &name, const support::LoweredFormula &byDefault,
                     const BundledChoice &choice, Specialization &wanted) {
  const auto &stored = choice.programs.front().specialization.constants;
  const auto given = wanted.constants.find(name);
  if (given != wanted.constants.end()) {
    if (const auto model = stored.find(name); model != stored.end())
      given->second =
          support::conformed(given->second, support::typeOf(model->second)).value_or(given->second);
  } else if (choice.formulas.chosen.constants.contains(name)) {
    if (const std::optional<uint64_t> bits = byDefault.evaluate(wanted, {}))
      wanted.constants.emplace(name, support::constantOf(byDefault.dtype(), *bits));
  }
}

/// It grows with each thing that code assumes. Knowing which axis is dense is worth all the rest.
unsigned strengthOf(llvm::ArrayRef<Assumption> assumptions) {
  constexpr unsigned kKnownValue = 64, kUnitStride = 1 << 16;
  unsigned sum = 0;
  for (const Assumption &assumption : assumptions)
    sum += assumption.isPassed()   ? std::countr_zero(static_cast<uint64_t>(assumption.value))
           : assumption.value == 1 ? kUnitStride
                                   : kKnownValue;
  return sum;
}

} // namespace

Resolved::Resolved(const support::Signature &signature, const BundledChoice &choice,
                   const Specialization &given)
    : specialization(given) {
  for (const support::TypeParameter &type : signature.typeParameters)
    specialization.types.emplace(type.name, type.choices.front());
  resolveFileConstants(choice, specialization);

  const Specialization &chosen = choice.formulas.chosen;
  std::vector<llvm::StringRef> open;
  for (auto [parameter, formulas] :
       llvm::zip_equal(signature.parameters, choice.formulas.parameters)) {
    if (parameter.kind != support::Parameter::Kind::Const)
      continue;
    resolveConstant(parameter.name, formulas.defaultValue, choice, specialization);
    if (!chosen.constants.contains(parameter.name))
      open.emplace_back(parameter.name);
  }
  // The formulas read an open constant as they do an extent, and so hold for any value of it.
  Specialization settled = specialization;
  std::erase_if(settled.constants,
                [&](const auto &entry) { return llvm::is_contained(open, entry.first); });
  matches = settled == chosen;
}

std::vector<const BundledVariant *> rankVariants(const BundledProgram &program,
                                                 llvm::ArrayRef<Guard> guards, GpuTraits gpu) {
  std::vector<const BundledVariant *> ranked;
  for (const BundledVariant &variant : program.variants)
    if (variant.isa.runsOn(gpu.capability) && variant.sharedBytes <= gpu.sharedBytes &&
        std::ranges::equal(guards, variant.assumptions, implies, &Guard::assumption))
      ranked.push_back(&variant);
  std::ranges::sort(ranked, std::greater(), [&](const BundledVariant *variant) {
    const bool suitsSms = variant->smCount == 0 || variant->smCount == gpu.smCount;
    return std::tuple(strengthOf(variant->assumptions), variant->isa.capability,
                      variant->isa.isSpecific, suitsSms, variant->smCount, variant->sharedBytes,
                      -(variant - program.variants.data()));
  });
  return ranked;
}

bool cubinRunsOn(const BundledVariant &variant, GpuTraits gpu) {
  return variant.cubin && variant.isa.capability / 10 == gpu.capability / 10;
}

void fitToGpu(VariantInterface &code, const support::Machine &machine,
              std::optional<unsigned> registers) {
  if (!code.chooser)
    return;
  support::ShapeChooser &chooser = *code.chooser;
  chooser.smCount = machine.smCount;
  chooser.sharedBytes = machine.sharedBytes;
  chooser.maxCluster = std::min(chooser.maxCluster, machine.maxCluster);
  chooser.warpsPerSm = registers ? cuda::warpsHeld(machine, *registers) : machine.warpsPerSm;
}

} // namespace kiln::runtime
