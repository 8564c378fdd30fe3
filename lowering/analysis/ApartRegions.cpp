#include "lowering/analysis/ApartRegions.h"

#include "dialect/ControlFlow.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

ApartRegions::ApartRegions(KernelOp kernel) {
  DenseSet<Value> ofTeam;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    const auto differs = [&](Value operand) { return ofTeam.contains(operand); };
    if (!isa<TeamOp>(op) && (ofTeam.empty() || llvm::none_of(op->getOperands(), differs)))
      return WalkResult::advance();
    ofTeam.insert_range(op->getResults());
    if (isControlFlow(op))
      starts.insert(op);
    return WalkResult::skip();
  });
}

Operation *ApartRegions::around(Operation *op) const {
  if (starts.empty())
    return nullptr;
  do
    op = op->getParentOp();
  while (op && !startsAt(op));
  return op;
}

} // namespace kiln::lowering
