#include "lowering/passes/Passes.h"

#include "lowering/passes/ExchangeBuilder.h"

using namespace mlir;

namespace kiln::lowering {

void expandExchanges(ir::KernelOp kernel, const Options &options) {
  const unsigned warpBits = kernel.getWarpBits();
  kernel.walk([&](ExpandOpInterface op) {
    if (!op.needsExpanding(warpBits))
      return;
    ExchangeBuilder builder(op, warpBits, options.machine);
    op->replaceAllUsesWith(op.expand(builder));
    op->erase();
  });
}

} // namespace kiln::lowering
