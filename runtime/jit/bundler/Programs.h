// Turns a bundle's definitions, in which a name may have several values, into a kernel's programs.
#pragma once

#include "runtime/interface/Bundle.h"
#include "runtime/jit/Compiler.h"
#include "runtime/launch/Binding.h"

namespace kiln::runtime {

/// One combination of the definitions' values.
struct Program {
  Choices choices; ///< With every constant filled in.
  Outline outline;
  BundledChoice choice; ///< The one that it belongs to, with no programs.
};

/// Passes over the definitions that the kernel has no name for. It leaves out, with a warning, a
/// type that the kernel does not take and a combination that a `require` rules out, but refuses to
/// leave out all.
llvm::Expected<std::vector<Program>> programsOf(const KernelHandle &handle,
                                                llvm::ArrayRef<kiln_argument> definitions,
                                                std::vector<std::string> &warnings);

/// Such as "T = bf16, N = 4096".
std::string describe(const KernelHandle &handle, const Choices &choices);

} // namespace kiln::runtime
