#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"
#include "lowering/analysis/Hazards.h"
#include "lowering/analysis/Loops.h"
#include "lowering/analysis/Recomputable.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Whether `op` is a load of a tile that nothing writes, or a split tail around only such loads.
bool isFetch(Operation *op) {
  bool loads = false, hasOtherEffects = false;
  op->walk([&](Operation *inner) {
    if (isInvariantLoad(inner))
      loads = true;
    else if (!inner->getNumRegions())
      hasOtherEffects |= !isMemoryEffectFree(inner);
  });
  return loads && !hasOtherEffects && (isa<LoadOp>(op) || tailOf(op)) &&
         llvm::all_of(op->getResultTypes(), llvm::IsaPred<TileType>);
}

/// The operations of a loop's body that fetch tiles, and those that work out where from.
struct Fetches {
  SmallVector<Operation *> code;
  SmallVector<Value> tiles;
};

Fetches findFetches(scf::ForOp loop, const RecomputableTiles &recomputable) {
  Fetches fetches;
  DenseSet<Value> fromCounter{loop.getInductionVar()};
  for (Operation &op : loop.getBody()->without_terminator()) {
    bool isKnownEarly = true;
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        isKnownEarly &= operand.getParentBlock() != loop.getBody() || fromCounter.contains(operand);
    });
    const bool isIndexCode = recomputable.contains(&op) ||
                             (op.hasTrait<PerElement>() && !isa<TileType>(op.getResultTypes()[0]));
    if (!isKnownEarly || (!isIndexCode && !isFetch(&op)))
      continue;
    fetches.code.push_back(&op);
    if (isIndexCode)
      fromCounter.insert(op.getResult(0));
    else
      llvm::append_range(fetches.tiles, op.getResults());
  }
  return fetches;
}

/// Fetches the tiles of the iteration at `counter` if it `exists`, and else gives `fallbacks`.
ValueRange buildFetch(TileBuilder builder, scf::ForOp loop, const Fetches &fetches, Value counter,
                      Value exists, ValueRange fallbacks) {
  auto branch = scf::IfOp::create(builder, fallbacks.getTypes(), exists, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  builder.setInsertionPointToEnd(branch.thenBlock());
  IRMapping values;
  values.map(loop.getInductionVar(), counter);
  for (Operation *op : fetches.code)
    builder.clone(*op, values);
  scf::YieldOp::create(
      builder, llvm::map_to_vector(fetches.tiles, [&](Value tile) { return values.lookup(tile); }));
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, fallbacks);
  return branch.getResults();
}

void prefetch(scf::ForOp loop, const Fetches &fetches) {
  TileBuilder builder(loop);
  const Value start = loop.getLowerBound(), stop = loop.getUpperBound(), step = loop.getStep();
  const auto zeros = llvm::map_to_vector(
      fetches.tiles, [&](Value tile) { return builder.constant(tile.getType(), 0); });
  const ValueRange first =
      buildFetch(builder, loop, fetches, start, builder.compare(Predicate::Lt, start, stop), zeros);

  Block *body = loop.getBody();
  SmallVector<Value> current;
  for (Value tile : fetches.tiles)
    current.push_back(body->addArgument(tile.getType(), tile.getLoc()));
  builder.setInsertionPointToStart(body);
  const Value counter = loop.getInductionVar();
  const Value hasNext = builder.compare(Predicate::Lt, builder.cast(step, DType::U64),
                                        builder.cast(builder.sub(stop, counter), DType::U64));
  const ValueRange next =
      buildFetch(builder, loop, fetches, builder.add(counter, step), hasNext, current);
  for (auto [tile, fetched] : llvm::zip(fetches.tiles, current))
    Value(tile).replaceAllUsesWith(fetched);
  cast<scf::YieldOp>(body->getTerminator()).getResultsMutable().append(next);

  // An operation cannot gain results, so the body moves to a new loop.
  builder.setInsertionPoint(loop);
  const auto inits = llvm::to_vector(llvm::concat<Value>(ValueRange(loop.getInitArgs()), first));
  auto wider = scf::ForOp::create(builder, start, stop, step, inits);
  wider.getRegion().takeBody(loop.getRegion());
  loop->replaceAllUsesWith(wider.getResults().drop_back(first.size()));
  loop.erase();
}

} // namespace

void prefetchLoads(KernelOp kernel, const Options &options) {
  if (options.schedule.stages < 2)
    return;
  const RecomputableTiles recomputable(kernel);
  SmallVector<std::pair<scf::ForOp, Fetches>> work;
  for (scf::ForOp loop : findStreamingLoops(kernel))
    if (Fetches fetches = findFetches(loop, recomputable); !fetches.tiles.empty())
      work.emplace_back(loop, std::move(fetches));
  for (const auto &[loop, fetches] : work)
    prefetch(loop, fetches);
  eliminateDeadValues(kernel);
}

} // namespace kiln::lowering
