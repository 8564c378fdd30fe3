#include "lowering/analysis/Work.h"

#include "dialect/Ops.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

unsigned instructionsPerElement(Operation *op) {
  constexpr unsigned kFunction = 14, kDivision = 8;
  if (auto unary = dyn_cast<UnaryOp>(op))
    return unary.getKind() >= UnaryKind::Sqrt && unary.getKind() <= UnaryKind::Cos ? kFunction : 1;
  if (auto binary = dyn_cast<BinaryOp>(op)) {
    const bool divides = llvm::is_contained(
        {BinaryKind::Div, BinaryKind::FloorDiv, BinaryKind::Mod}, binary.getKind());
    return divides && !constantOf(binary.getRhs()) ? kDivision : 1;
  }
  return op->hasTrait<PerElement>() ? 1 : 0;
}

} // namespace kiln::lowering
