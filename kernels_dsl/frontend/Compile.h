// Checks a kernel's body, and turns it into the `kiln` dialect.
#pragma once

#include "kernels_dsl/frontend/Kernel.h"
#include "support/Header.h"
#include "support/Schedule.h"

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace kiln::frontend {

/// What a kernel's source says that is not in its IR.
struct HostPart {
  support::Header header;
  support::Schedule schedule; ///< The one requested, with its open fields taken from the source.
};

/// Appends one `kiln.kernel` to `into`, loading the dialects that it needs. `specialization` comes
/// from `Kernel::complete`. `requested` is valid, and changes no IR: it is here so that a tile that
/// is too large for its warps is refused at its place in the source. On failure `into` is as it
/// was.
llvm::Expected<HostPart> compile(const Kernel &kernel, const Specialization &specialization,
                                 const support::Schedule &requested, mlir::ModuleOp into);

} // namespace kiln::frontend
