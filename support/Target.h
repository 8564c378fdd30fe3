// What code is compiled for.
#pragma once

#include "support/Machine.h"

#include "llvm/Support/Error.h"

namespace kiln::support {

enum class Backend : uint8_t { Ptx, Host };

/// The machine decides the per-thread program, and the back end what it is written in. So the CPU
/// can run the lowering of any GPU.
struct Target {
  static Target gpu(const Machine &machine) { return {Backend::Ptx, machine, {}}; }
  static Target cpu(const Machine &machine = Machine::standard().withOwnInstructions()) {
    return {Backend::Host, machine, {}};
  }
  /// Takes the names that users may give: "cpu", and NVIDIA's, such as "sm_87" and "sm_90a".
  static llvm::Expected<Target> parse(llvm::StringRef name);

  bool isGpu() const { return backend == Backend::Ptx; }
  std::string name() const { return isGpu() ? machine.isa.name() : "cpu"; }

  Backend backend;
  Machine machine;
  /// For a device: all else that its machine code depends on, such as the driver's version.
  std::string toolchain;
};

} // namespace kiln::support
