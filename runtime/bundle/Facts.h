// A specialisation in words, by which a bundle says what it has and what it lacks.
#pragma once

#include "runtime/interface/Bundle.h"

namespace kiln::runtime {

struct Fact {
  std::string name;
  std::string value; ///< Such as "bf16", "4096" or "absent".

  /// Such as "T = bf16" or "bias absent".
  std::string text() const;
  bool operator==(const Fact &) const = default;
};
using Facts = std::vector<Fact>;

/// Its types, constants and optionals, in the order of the signature, and then the constants of the
/// file that it replaces.
Facts factsOf(const KernelInterface &kernel, const support::Specialization &specialization);
std::string describe(const Facts &facts);

/// Refuses a specialisation that the bundle has no code for, and lists those that it has.
llvm::Error refuseChoice(llvm::StringRef bundle, const BundledKernel &kernel,
                         const support::Specialization &wanted);

} // namespace kiln::runtime
