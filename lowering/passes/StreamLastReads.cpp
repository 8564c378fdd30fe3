// A norm or a softmax that loops over its row reads it twice, and the second read is quick only if
// the row is still in L2. What pushes it out is the rows that other programs have finished with,
// and their results. So the last loop says that it needs neither again.

#include "lowering/passes/SchedulePasses.h"

#include "dialect/Teams.h"
#include "lowering/analysis/Divergence.h"
#include "lowering/analysis/Loops.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void streamLastReads(KernelOp kernel) {
  const SmallVector<scf::ForOp> loops = findStreamingLoops(kernel);
  if (loops.size() < 2 || hasSpreadLoop(kernel))
    return;
  // Within another loop, no read is the last.
  scf::ForOp last = loops.back();
  if (loopDepth(last) > 0)
    return;

  // A tile that every program reads, such as a norm's weights, had better stay.
  const Divergence divergence(kernel);
  const auto isOwnTile = [&](LoadOp load) { return isTile(load) && divergence.contains(load); };
  DenseSet<Value> readBefore;
  for (scf::ForOp loop : ArrayRef(loops).drop_back())
    loop.walk([&](LoadOp load) {
      if (isOwnTile(load))
        readBefore.insert(load.getTensor());
    });

  bool readsAgain = false;
  last.walk([&](LoadOp load) {
    if (isOwnTile(load) && readBefore.contains(load.getTensor())) {
      load.setStream(true);
      readsAgain = true;
    }
  });
  if (readsAgain)
    last.walk([](StoreOp store) { store.setStream(true); });
}

} // namespace kiln::lowering
