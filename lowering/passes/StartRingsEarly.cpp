// Joins the runs of a loop of products that lies in another loop, so that its rings never run dry:
//
//     for i:                              fill the first stages of i = first
//         fill the first stages of i      for i:
//         the loop of products      ->        the loop of products, whose last iterations
//         the work on its results                 fill the first stages of i + 1
//                                             fill any that are left of those
//                                             the work on its results

#include "lowering/passes/ProductPasses.h"

#include "lowering/analysis/CounterSlice.h"
#include "lowering/analysis/ProductSchedule.h"
#include "lowering/analysis/SharedPlacement.h"

#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool fillsFirstStages(scf::ForOp loop) { return !loop.getOps<RingClaimOp>().empty(); }

/// The loop that takes from the rings which `filler` fills.
scf::ForOp findTaker(scf::ForOp filler) {
  const Value ring = (*filler.getOps<RingClaimOp>().begin()).getRing();
  return (*llvm::find_if(ring.getUsers(), llvm::IsaPred<RingTakeOp>))
      ->getParentOfType<scf::ForOp>();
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

/// Has each iteration of `taker` that fills no stage of its own do one of `filler`, which follows
/// it.
void fillFromLastIterations(scf::ForOp taker, scf::ForOp filler) {
  const auto refills = [](scf::IfOp branch) {
    return !branch.thenBlock()->getOps<RingClaimOp>().empty();
  };
  scf::IfOp refill = *llvm::find_if(taker.getOps<scf::IfOp>(), refills);
  const auto fillOne = [&](OpBuilder &at, Location, ArrayRef<BlockArgument> carried) {
    TileBuilder builder(filler.getLoc(), at);
    const Value ahead = carried.front(), end = filler.getUpperBound();
    const Value isWanted = builder.bitAnd(builder.unary(UnaryKind::Not, refill.getCondition()),
                                          builder.compare(Predicate::Lt, ahead, end));
    const Value next = builder.select(staysBelow(builder, ahead, filler.getStep(), end),
                                      builder.add(ahead, Value(filler.getStep())), end);
    const Value moved = builder.select(isWanted, next, ahead);
    auto branch = scf::IfOp::create(builder, isWanted, /*withElseRegion=*/false);
    builder.setInsertionPointToStart(branch.thenBlock());
    IRMapping values;
    values.map(filler.getInductionVar(), ahead);
    for (Operation &op : filler.getBody()->without_terminator())
      builder.clone(op, values);
    return SmallVector<Value>{moved};
  };
  IRRewriter rewriter(taker);
  LoopLikeOpInterface longer = *taker.replaceWithAdditionalYields(
      rewriter, filler.getLowerBound(), /*replaceInitOperandUsesInLoop=*/false, fillOne);
  filler.setLowerBound(longer->getResults().back());
}

void rotate(scf::ForOp outer, scf::ForOp filler, const Machine &machine) {
  const auto isBuffer = [](Value value) { return isa<SharedType>(value.getType()); };
  const std::optional<CounterSlice> slice =
      CounterSlice::of(outer, llvm::filter_to_vector(valuesUsedBy(filler), std::not_fn(isBuffer)));
  if (!slice || !keepBuffersThroughout(outer, filler, machine))
    return;

  TileBuilder builder(outer);
  const Value first = outer.getLowerBound(), end = outer.getUpperBound();
  auto branch = scf::IfOp::create(builder, builder.compare(Predicate::Lt, first, end),
                                  /*withElseRegion=*/false);
  builder.setInsertionPointToStart(branch.thenBlock());
  IRMapping ofFirst = slice->build(builder, first);
  builder.clone(*filler, ofFirst);

  // Past the end, the slice is that of the running iteration, and its filler is left empty.
  scf::ForOp taker = findTaker(filler);
  // A box has a few scalars for its place, but a second set of chunks' addresses would spill.
  const bool joins = !holdsAny<FetchOp>(filler);
  builder.setInsertionPoint(joins ? taker : taker->getNextNode());
  const Value counter = outer.getInductionVar(), step = outer.getStep();
  const Value exists = staysBelow(builder, counter, step, end);
  IRMapping ofNext =
      slice->build(builder, builder.select(exists, builder.add(counter, step), counter));
  const Value stop = builder.select(exists, ofNext.lookupOrDefault<Value>(filler.getUpperBound()),
                                    ofNext.lookupOrDefault<Value>(filler.getLowerBound()));
  if (joins)
    builder.setInsertionPointAfter(taker);
  auto next = cast<scf::ForOp>(builder.clone(*filler, ofNext));
  next.setUpperBound(stop);
  filler.erase();
  if (joins)
    fillFromLastIterations(taker, next);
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
