// Checks a kernel's body, and turns it into the `kiln` dialect.
#pragma once

#include "kernels_dsl/frontend/Header.h"
#include "kernels_dsl/frontend/Kernel.h"

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace kiln::frontend {

/// Appends one `kiln.kernel` to `into`, loading the dialects that it needs, and returns the
/// kernel's header. `specialization` comes from `Kernel::complete`. On failure `into` is as it was.
llvm::Expected<Header> compile(const Kernel &kernel, const Specialization &specialization,
                               mlir::ModuleOp into);

} // namespace kiln::frontend
