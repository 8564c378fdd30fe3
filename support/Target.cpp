#include "support/Target.h"

#include "llvm/Support/FormatVariadic.h"

#include <array>

namespace kiln::support {
namespace {

/// Every GPU from sm_80 on that LLVM writes PTX for. sm_101 is CUDA 12's name for sm_110.
constexpr std::array kCapabilities = {80U,  86U,  87U,  88U,  89U,  90U,
                                      100U, 101U, 103U, 110U, 120U, 121U};
/// The first whose name may end in 'a', and in 'f'.
constexpr unsigned kFirstSpecific = 90, kFirstFamily = 100;

/// A GPU that has no machine of its own takes the figures of the latest one before it.
Target targetFor(InstructionSet isa) {
  Machine machine = *Machine::portableFor(isa.capability);
  machine.isa = isa;
  return Target::gpu(isa.isSpecific ? machine.withOwnInstructions() : machine);
}

} // namespace

llvm::Expected<Target> Target::parse(llvm::StringRef name) {
  if (name == "cpu")
    return cpu();
  std::string known;
  for (unsigned capability : kCapabilities) {
    const InstructionSet portable{capability}, specific{capability, true};
    // No instruction that Kiln writes is a family's own, so portable code serves for one.
    if (name == portable.name() || (name == portable.name() + "f" && capability >= kFirstFamily))
      return targetFor(portable);
    if (name == specific.name() && capability >= kFirstSpecific)
      return targetFor(specific);
    known += portable.name() + ", ";
  }
  return llvm::createStringError(llvm::formatv(
      "there is no target '{0}'; the targets are {1}and cpu; a name may end in 'a' from sm_{2} on, "
      "and in 'f' from sm_{3} on",
      name, known, kFirstSpecific, kFirstFamily));
}

} // namespace kiln::support
