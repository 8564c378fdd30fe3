#include "lowering/passes/Passes.h"

#include "lowering/analysis/SharedPlacement.h"
#include "lowering/passes/ExchangeBuilder.h"

using namespace mlir;

namespace kiln::lowering {

void expandExchanges(ir::KernelOp kernel, const Options &options) {
  const unsigned warpBits = kernel.getWarpBits();
  const SharedRoom room(kernel, options.machine);
  kernel.walk([&](ExpandOpInterface op) {
    if (!op.needsExpanding(warpBits))
      return;
    const support::Machine machine = room.machineFor(op);
    ExchangeBuilder builder(op, warpBits, machine);
    op->replaceAllUsesWith(op.expand(builder));
    op->erase();
  });
}

} // namespace kiln::lowering
