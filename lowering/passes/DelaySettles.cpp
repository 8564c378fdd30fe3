#include "lowering/passes/ProductPasses.h"

#include "lowering/analysis/CounterSlice.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Products end in the order of their starts, so it need not wait for those that it passes.
void delay(SettleOp settle) {
  unsigned passed = 0;
  while (Operation *next = settle->getNextNode()) {
    if (next->hasTrait<OpTrait::IsTerminator>() || isLoop(next) ||
        (next->getNumRegions() && holdsAny<MultiplyOp>(next)) ||
        llvm::is_contained(valuesUsedBy(next), settle.getResult()))
      break;
    if (auto product = dyn_cast<MultiplyOp>(next))
      passed += product.getBy() == Multiplier::Wgmma ? 1 : 0;
    settle->moveAfter(next);
  }
  if (passed)
    settle.setPending(passed);
}

} // namespace

void delaySettles(KernelOp kernel) {
  SmallVector<SettleOp> settles;
  kernel.walk([&](SettleOp settle) { settles.push_back(settle); });
  llvm::for_each(settles, delay);
}

} // namespace kiln::lowering
