#include "lowering/passes/Passes.h"

#include "lowering/analysis/Hazards.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void gatherStores(KernelOp kernel, const Options &options) {
  kernel.walk([&](Block *block) {
    StoreOp next;
    int64_t bytes = 0;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(*block)))) {
      auto store = dyn_cast<StoreOp>(op);
      if (!store || !isa<TileType>(store.getValue().getType())) {
        const bool canBePassed = isMemoryEffectFree(op) || isInvariantLoad(op);
        next = canBePassed ? next : StoreOp();
        continue;
      }
      // Waiting keeps a value in registers, so only as many wait as could be merged.
      const Type type = store.getValue().getType();
      const int64_t ownBytes = elementCount(type) * byteSize(dtypeOf(type));
      bytes += ownBytes;
      if (next && next.getTensor() == store.getTensor() &&
          bytes <= options.machine.costs.delayedStoreBytes)
        store->moveBefore(next);
      else
        bytes = ownBytes;
      next = store;
    }
  });
}

} // namespace kiln::lowering
