#include "lowering/analysis/Loops.h"

#include "dialect/Work.h"

#include <cmath>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

SmallVector<scf::ForOp> findStreamingLoops(KernelOp kernel) {
  constexpr int64_t kVeryLong = 250'000;
  SmallVector<scf::ForOp> loops;
  if (codeLength(kernel, kernel.getWarps().value_or(kMaxWarps)) > kVeryLong)
    return loops;
  kernel->walk([&](scf::ForOp loop) {
    bool loadsTiles = false;
    const WalkResult search = loop.getBody()->walk([&](Operation *op) {
      loadsTiles |= isa<LoadOp>(op) && isTile(op->getResult(0));
      return isLoop(op) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (loadsTiles && !search.wasInterrupted())
      loops.push_back(loop);
  });
  return loops;
}

double frequencyOf(Operation *op, const Costs &costs) {
  constexpr unsigned kDeepest = 4;
  double runs = std::pow(costs.loopTrips, std::min(loopDepth(op), kDeepest));
  for (; !isa<KernelOp>(op); op = op->getParentOp())
    if (isInTail(op) && tailOf(op->getParentOp()) == Tail::Rare)
      runs *= costs.rareTailRuns;
  return runs;
}

} // namespace kiln::lowering
