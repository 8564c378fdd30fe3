// Gives a kernel's parameters, type parameters and extents their values in the current frame.
#pragma once

#include "kernels_dsl/frontend/Kernel.h"
#include "kernels_dsl/frontend/check/Context.h"

#include <list>

namespace kiln::frontend {

/// Values point into this.
using Tensors = std::list<Tensor>;

/// Extents are constants here, and what is not known yet is an error to use.
void bindForFormulas(Context &context, const Kernel &kernel, const Extents &extents,
                     Tensors &tensors);

/// Emits a view of each tensor. `entry` is the block of the `kiln.kernel`, which takes `arguments`.
llvm::Error bindForBody(Context &context, const Kernel &kernel,
                        llvm::ArrayRef<support::Argument> arguments, mlir::Block &entry,
                        Tensors &tensors);

} // namespace kiln::frontend
