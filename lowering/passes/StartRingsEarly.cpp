// Rotates an outer loop, so that what began each iteration ends the first part of the one before:
//
//     for i:                              fill the first stages of i = first
//         fill the first stages of i      for i:
//         the loop of products     ->         the loop of products
//         the work on its results             fill the first stages of i + 1
//                                             the work on its results

#include "lowering/passes/ProductPasses.h"

#include "lowering/analysis/CounterSlice.h"
#include "lowering/analysis/ProductSchedule.h"
#include "lowering/analysis/SharedPlacement.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool fillsFirstStages(scf::ForOp loop) { return !loop.getOps<RingClaimOp>().empty(); }

/// The loop that takes from the rings which `filler` fills.
Operation *findTaker(scf::ForOp filler) {
  const Value ring = (*filler.getOps<RingClaimOp>().begin()).getRing();
  return (*llvm::find_if(ring.getUsers(), llvm::IsaPred<RingTakeOp>))->getParentOp();
}

/// Moves the rings' buffers before the outer loop, if that leaves room for the work on results.
bool keepBuffersThroughout(scf::ForOp outer, scf::ForOp filler, const Machine &machine) {
  auto kernel = outer->getParentOfType<KernelOp>();
  const unsigned blocks = SharedRoom(kernel, machine).blocksPerSm();
  llvm::SetVector<Operation *> buffers;
  for (Value used : valuesUsedBy(filler))
    if (auto alloc = used.getDefiningOp<SharedAllocOp>(); alloc && alloc.getRing())
      buffers.insert(alloc);
  for (Operation *buffer : buffers)
    buffer->moveBefore(outer);
  if (SharedRoom(kernel, machine).usedDuring(outer) + bytesForResults(kernel) <=
      machine.sharedBytesOfEach(blocks))
    return true;
  for (Operation *buffer : buffers)
    buffer->moveBefore(filler);
  return false;
}

void rotate(scf::ForOp outer, scf::ForOp filler, const Machine &machine) {
  const auto isBuffer = [](Value value) { return isa<SharedType>(value.getType()); };
  const std::optional<CounterSlice> slice =
      CounterSlice::of(outer, llvm::filter_to_vector(valuesUsedBy(filler), std::not_fn(isBuffer)));
  if (!slice || !keepBuffersThroughout(outer, filler, machine))
    return;

  TileBuilder builder(outer);
  const auto fillFor = [&](Value counter, Value exists) {
    auto branch = scf::IfOp::create(builder, exists, /*withElseRegion=*/false);
    builder.setInsertionPointToStart(branch.thenBlock());
    IRMapping values = slice->build(builder, counter);
    builder.clone(*filler, values);
  };
  const Value counter = outer.getInductionVar(), end = outer.getUpperBound();
  fillFor(outer.getLowerBound(), builder.compare(Predicate::Lt, outer.getLowerBound(), end));
  builder.setInsertionPointAfter(findTaker(filler));
  const Value next = builder.add(counter, outer.getStep());
  fillFor(next, staysBelow(builder, counter, outer.getStep(), end));
  filler.erase();
}

} // namespace

void startRingsEarly(KernelOp kernel, const Options &options) {
  SmallVector<scf::ForOp> fillers;
  kernel.walk([&](scf::ForOp loop) {
    if (fillsFirstStages(loop) && !holdsAny<RingTakeOp>(loop) &&
        isa<scf::ForOp>(loop->getParentOp()))
      fillers.push_back(loop);
  });
  for (scf::ForOp filler : fillers)
    rotate(cast<scf::ForOp>(filler->getParentOp()), filler, options.machine);
}

} // namespace kiln::lowering
