// Tries a kernel with no tensors at hand, as `kiln check` and `kiln compile` do.
#pragma once

#include "runtime/jit/JitSource.h"
#include "runtime/launch/Binding.h"

namespace kiln::runtime {

/// `Binding::of`, with a guess for each constant, and each extent of a default, that the call
/// leaves out.
llvm::Expected<Binding> bindForTrial(const JitSource &source, const Call &call);

/// Reports a fault in the kernel's body, under those of the `definitions` that it has a name for.
llvm::Error checkKernel(const JitSource &source, const KernelHandle &handle,
                        llvm::ArrayRef<kiln_argument> definitions);

} // namespace kiln::runtime
