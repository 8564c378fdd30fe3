// The one list of passes, which both `lower` and kiln-opt run.
#pragma once

#include "dialect/Ops.h"
#include "lowering/Pipeline.h"

namespace kiln::lowering {

/// What a pass needs the kernel to be.
enum class Form : uint8_t {
  Tiles,   ///< No tile has a layout.
  Layouts, ///< The warps are chosen, and every tile has a layout.
  Thread,  ///< The per-thread program.
};

struct Pass {
  llvm::StringLiteral name;
  Form form;
  /// A pass that fails has emitted an error, which is a bug in Kiln or in hand-written IR.
  mlir::LogicalResult (*run)(ir::KernelOp, const Options &, Report &);
  std::optional<Stage> completes = std::nullopt;
};

/// In the order in which they run. A pass that runs several times has a row for each.
llvm::ArrayRef<Pass> passTable();

} // namespace kiln::lowering
