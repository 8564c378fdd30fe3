#include "lowering/analysis/Recomputable.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A longer chain is real work, not worth repeating. The limit also bounds every recursion on one.
constexpr unsigned kMaxDepth = 24;

/// Each thread selects among all of a table's elements.
bool isShortTable(Operation *op) {
  constexpr int64_t kMaxLength = 64;
  return isa<TableOp>(op) && elementCount(op->getResult(0).getType()) <= kMaxLength;
}

} // namespace

RecomputableTiles::RecomputableTiles(KernelOp kernel) {
  kernel.walk([&](Operation *op) {
    if (isa<IotaOp, SplatOp>(op) || isShortTable(op)) {
      depths[op->getResult(0)] = 0;
      return;
    }
    if (!op->hasTrait<PerElement>() && !isa<ReshapeOp, BroadcastOp, TransposeOp>(op))
      return;
    unsigned depth = 0;
    for (Value operand : op->getOperands())
      depth = std::max(depth, depths.lookup_or(operand, kMaxDepth) + 1);
    if (depth <= kMaxDepth)
      depths[op->getResult(0)] = depth;
  });
}

} // namespace kiln::lowering
