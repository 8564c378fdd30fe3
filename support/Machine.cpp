#include "support/Machine.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace kiln::support {
namespace {

constexpr Features kAmpere{};
constexpr Features kAda{.convertsFp8 = true};
constexpr Features kHopper{
    .convertsFp8 = true, .comparesBf16 = true, .sleepsAtGates = true, .hasHopperSums = true};

constexpr std::array kMachines = {
    Machine{{80}, kAmpere, 163 << 10, 108},        // A100
    Machine{{86}, kAmpere, 99 << 10, 84, 1, 48},   // A40
    Machine{{89}, kAda, 99 << 10, 142, 1, 48},     // L40S
    Machine{{90}, kHopper, 227 << 10, 132, 8},     // H100
    Machine{{100}, kHopper, 227 << 10, 148, 8},    // B200
    Machine{{120}, kHopper, 99 << 10, 170, 8, 48}, // RTX 5090
};

} // namespace

llvm::ArrayRef<Machine> Machine::all() { return kMachines; }

std::optional<Machine> Machine::named(llvm::StringRef name) {
  const bool isSpecific = name.consume_back("a");
  for (Machine machine : kMachines) {
    if (machine.isa.name() != name)
      continue;
    machine.isa.isSpecific = isSpecific;
    return isSpecific ? machine.withOwnInstructions() : machine;
  }
  return std::nullopt;
}

std::optional<Machine> Machine::portableFor(unsigned gpuCapability) {
  for (const Machine &machine : llvm::reverse(kMachines))
    if (machine.isa.runsOn(gpuCapability))
      return machine;
  return std::nullopt;
}

const Machine &Machine::standard() {
  static const Machine kStandard = *named("sm_90");
  return kStandard;
}

Machine Machine::withOwnInstructions() const {
  Machine own = *this;
  own.features.hasWarpgroups = isa.capability == 90;
  return own;
}

} // namespace kiln::support
