// The way from a kernel on tiles to the program of one thread.
#pragma once

#include "lowering/Report.h"
#include "support/Arguments.h"
#include "support/Machine.h"
#include "support/Schedule.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace kiln::lowering {

/// How far to go.
enum class Stage : uint8_t {
  Ir,     ///< Tiles, with the assumptions applied and every mask explicit.
  Layout, ///< Tails split, layouts chosen and barriers placed.
  Thread, ///< The per-thread program.
};

/// Everything but the kernel that decides its per-thread program.
struct Options {
  support::Machine machine = support::Machine::standard();
  support::Schedule schedule = {};
  /// One for each argument. Those that are not passed leave the kernel's argument list.
  llvm::ArrayRef<support::Assumption> assumptions = {};
};

/// Lowers the module's one `kiln.kernel` in place. The report is complete only at the last stage.
/// The front end has reported every user error, so a failure is a `CompilerBug`.
llvm::Expected<Report> lower(mlir::ModuleOp module, const Options &options, Stage stage);

} // namespace kiln::lowering
