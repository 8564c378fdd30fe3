#include "lowering/passes/Refuse.h"

#include "lowering/passes/DescribeAccesses.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

LogicalResult refuse(Operation *op, Report &report, const Twine &why) {
  const auto [file, line, column] = positionOf(op);
  report.refusal = llvm::formatv("{0}:{1}:{2}: error: {3}", file, line, column, why);
  return op->emitError(why);
}

std::string describeTile(TileType tile) {
  return llvm::formatv("the tile {0}[{1}]", nameOf(dtypeOf(tile)),
                       llvm::make_range(tile.getShape().begin(), tile.getShape().end()));
}

} // namespace kiln::lowering
