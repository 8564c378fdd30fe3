#include "lowering/passes/SchedulePasses.h"

#include "dialect/Teams.h"
#include "lowering/analysis/Fetches.h"
#include "lowering/analysis/Loops.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// What is loaded waits in registers. This is for each element of the largest tile among it.
constexpr int64_t kMaxWaitingBytes = 12;

} // namespace

void gatherLoads(KernelOp kernel) {
  for (scf::ForOp loop : findStreamingLoops(kernel)) {
    const Fetches fetches = Fetches::of(loop);
    int64_t elements = 0;
    for (Value result : fetches.results)
      elements = std::max(elements, elementCount(result.getType()));
    if (isSpreadLoop(loop) || fetches.bytes() > kMaxWaitingBytes * elements)
      continue;
    for (Operation *op : llvm::reverse(fetches.code))
      op->moveBefore(&loop.getBody()->front());
  }
}

} // namespace kiln::lowering
