// The way from a kernel on tiles to the program of one thread.
#pragma once

#include "lowering/passes/Options.h"
#include "lowering/passes/Report.h"

#include "llvm/Support/Error.h"

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace kiln::lowering {

/// How far to go.
enum class Stage : uint8_t {
  Ir,     ///< Tiles, with the assumptions applied and every mask explicit.
  Layout, ///< Tails split, layouts chosen, shared memory allocated and barriers placed.
  Thread, ///< The per-thread program.
};

/// Lowers the module's one `kiln.kernel` in place. The report is complete only at the last stage.
/// The front end has reported every user error, so a failure is a `CompilerBug`, or else
/// `DoesNotFit`.
///
/// The IR is verified before the first pass and after the last. `KILN_PASSES=verify` in the
/// environment verifies it after each, and `KILN_PASSES=print` also prints it to standard error.
llvm::Expected<Report> lower(mlir::ModuleOp module, const Options &options, Stage stage);

} // namespace kiln::lowering
