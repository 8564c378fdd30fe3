// Chooses among what a bundle holds: first a choice for a call's types and constants, then a
// variant for its shape class and its GPU.
#pragma once

#include "runtime/interface/Bundle.h"

namespace kiln::runtime {

/// What a call's choices come to under one stored choice: with their defaults, and converted, as
/// the front end would give them.
struct Resolved {
  Resolved(const support::Signature &signature, const BundledChoice &choice,
           const support::Specialization &given);

  support::Specialization specialization;
  /// Whether the choice's formulas hold for it.
  bool matches = false;
};

struct GpuTraits {
  unsigned capability;
  unsigned smCount;
  unsigned sharedBytes;
};

/// The variants that are right for every call of a shape class, and run on this GPU, the fastest
/// first. That is the one that assumes the most, and of those, the one made for the nearest GPU.
std::vector<const BundledVariant *> rankVariants(const BundledProgram &program,
                                                 llvm::ArrayRef<Guard> guards, GpuTraits gpu);

/// A cubin runs within one generation, where PTX runs on all later ones too.
bool cubinRunsOn(const BundledVariant &variant, GpuTraits gpu);

/// Lets a launch's shape follow the GPU that it is on, and not the one that the code was made for.
void fitToGpu(VariantInterface &code, const support::Machine &machine,
              std::optional<unsigned> registers);

} // namespace kiln::runtime
