// The way from a kernel on tiles to the program of one thread.
#pragma once

#include "dialect/Arguments.h"
#include "lowering/Report.h"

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
  Thread, ///< The per-thread program, which is the same for every target.
};

/// Choices that change a kernel's speed, and never its results. So does the kernel's `warps`.
struct LoopSchedule {
  unsigned unroll = 1;
  bool prefetch = false;

  bool operator==(const LoopSchedule &) const = default;
};

/// Lowers the module's one `kiln.kernel` in place. There is an assumption for each of its
/// arguments, and those that are not passed leave its argument list. `report` is complete only at
/// the last stage. The front end has reported every user error, so a failure is a `CompilerBug`.
llvm::Error lower(mlir::ModuleOp module, llvm::ArrayRef<ir::Assumption> assumptions, Stage stage,
                  Report *report = nullptr, LoopSchedule schedule = {});

} // namespace kiln::lowering
