// Tries a kernel with no tensors at hand, as `kiln check` and `kiln compile` do.
#pragma once

#include "runtime/jit/JitSource.h"
#include "runtime/launch/Binding.h"

namespace kiln::runtime {

/// `Binding::of`, with a guess for each constant, and each extent of a default, that the call
/// leaves out.
llvm::Expected<Binding> bindForTrial(const JitSource &source, const Call &call);

/// Runs the steps of the header that read only extents that are compiled in. Code for an extent
/// that breaks a `require` could never be launched.
llvm::Error checkRequires(support::Header header, llvm::ArrayRef<Guard> guards);

/// Reports a fault in the kernel's body, under those of the `definitions` that it has a name for.
llvm::Error checkKernel(const KernelHandle &handle, llvm::ArrayRef<kiln_argument> definitions);

} // namespace kiln::runtime
