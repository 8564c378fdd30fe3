// A loop whose operands come through a ring of `S` stages looks like this:
//
//     for each of the first S - 1 iterations:  fill its stage
//     for i in the loop:
//         ring_take
//         multiply
//         fill the stage of iteration i + S - 1, which iteration i - 1 had
//         settle
//         ring_free
//
// The copies are thus issued while `wgmma` runs. Other instructions are done once they are issued,
// so for them the filling comes first. Where products run on, `settle` and `ring_free` are those of
// the iteration before, and the filling comes last.

#include "lowering/passes/ProductPasses.h"

#include "lowering/analysis/CounterSlice.h"
#include "lowering/analysis/Hazards.h"
#include "lowering/analysis/ProductSchedule.h"
#include "lowering/analysis/SharedPlacement.h"
#include "lowering/passes/BuildElement.h"
#include "lowering/passes/Passes.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using Path = OperandReport::Path;

/// An operand that a copy engine can bring.
struct Feed {
  SharedStoreOp store;
  LoadOp load;
  Obstacle toBoxes = {};
  TensorMapAttr map = {}; ///< Null if it comes in chunks.
  /// The operations of the loop's body that read its buffer first and last.
  Operation *first = nullptr, *last = nullptr;

  SharedAllocOp alloc() { return store.getBuffer().getDefiningOp<SharedAllocOp>(); }
};

/// The feeds that one operation is the last to read.
struct Ring {
  SmallVector<Feed, 2> feeds;
  Value gates;
};

void noteOperand(Report &report, Value buffer, Path path, Obstacle obstacle, unsigned stages = 1) {
  for (OpOperand &use : buffer.getUses())
    if (auto product = dyn_cast<MultiplyOp>(use.getOwner());
        product && product.getNumber() < report.products.size())
      report.products[product.getNumber()].operands[use.getOperandNumber()] = {path, obstacle,
                                                                               stages};
}

class FeedFinder {
public:
  FeedFinder(KernelOp kernel, const Machine &machine, Report &report)
      : analysis(kernel), recomputable(kernel), machine(machine), report(report) {}

  std::optional<Feed> match(SharedStoreOp store) const;

private:
  Obstacle whyNotEarly(SharedStoreOp store) const;

  const IndexAnalysis analysis;
  const RecomputableTiles recomputable;
  const Machine &machine;
  Report &report;
};

Obstacle FeedFinder::whyNotEarly(SharedStoreOp store) const {
  auto load = store.getValue().getDefiningOp<LoadOp>();
  auto loop = dyn_cast<scf::ForOp>(store->getParentOp());
  if (!load)
    return "it does not come straight from a load";
  if (!loop || load->getParentOp() != loop)
    return "it is not loaded once in each iteration of a range loop";
  if (!isInvariantLoad(load))
    return "the kernel may write its tensor";
  if (load.getOther() && !isZero(load.getOther()))
    return "its 'other' is not 0";
  if (!llvm::isInt<32>(analysis[loop.getStep()].range.max))
    return "its loop's step is not known to be small";
  if (!CounterSlice::of(loop, load->getOperands()))
    return "its indices or its mask depend on more than the loop's counter";
  return whyNotInChunks(load, Panels::of(store.getBuffer().getType()), analysis);
}

std::optional<Feed> FeedFinder::match(SharedStoreOp store) const {
  if (const Obstacle obstacle = whyNotEarly(store); !obstacle.empty()) {
    noteOperand(report, store.getBuffer(), Path::Stored, obstacle);
    return std::nullopt;
  }
  Feed feed{store, store.getValue().getDefiningOp<LoadOp>()};
  if (machine.features.hasWarpgroups) {
    const Panels panels = Panels::of(store.getBuffer().getType());
    const Box box = Box::match(feed.load, panels, analysis, recomputable);
    feed.toBoxes = box.obstacle;
    if (box.obstacle.empty())
      feed.map = box.map(AccessOpInterface(feed.load).getView(), panels,
                         std::min<int64_t>(panels.rows(), kMaxBoxRows));
  }
  for (Operation *user : store.getBuffer().getUsers()) {
    Operation *reader = store->getBlock()->findAncestorOpInBlock(*user);
    if (user == store)
      continue;
    feed.first = !feed.first || reader->isBeforeInBlock(feed.first) ? reader : feed.first;
    feed.last = !feed.last || feed.last->isBeforeInBlock(reader) ? reader : feed.last;
  }
  return feed;
}

class LoopPipeliner {
public:
  LoopPipeliner(KernelOp kernel, scf::ForOp loop, ArrayRef<Feed> feeds)
      : kernel(kernel), loop(loop), feeds(feeds), builder(loop) {
    for (const Feed &feed : feeds)
      rings[feed.last].feeds.push_back(feed);
  }

  void run(const Options &options, Report &report);

private:
  unsigned chooseStages(const Options &options);
  void open(Ring &ring);
  void fill(Ring &ring, Value counter, Value isWanted);
  void fillFirstStages();
  void refill(Ring &ring);
  SmallVector<SettleOp> findSettlesToDefer();
  SettleOp defer(SettleOp settle, unsigned pending);
  void serve(Ring &ring, Operation *last, bool isDeferred);
  void when(Value condition, function_ref<void()> build);

  KernelOp kernel;
  scf::ForOp loop;
  SmallVector<Feed> feeds;
  llvm::MapVector<Operation *, Ring> rings; ///< By their last reader.
  TileBuilder builder;
  unsigned stages = 0;
  Value distance; ///< From an iteration's counter to that of the one which it fetches for.
  Value runs;     ///< Whether the loop makes any iteration.
  Operation *afterLoop = nullptr;
};

/// The buffers are left before the loop, unless they do not fit there.
unsigned LoopPipeliner::chooseStages(const Options &options) {
  unsigned stageBytes = 0;
  for (Feed &feed : feeds) {
    feed.alloc()->moveBefore(loop);
    stageBytes += feed.alloc().getBytes();
  }
  // The gates come first, and the operands after them are aligned.
  const unsigned held = SharedRoom(kernel, options.machine).usedDuring(loop) +
                        (holdsAny<RingOpenOp>(kernel) ? 0 : kSwizzlePeriod);
  const unsigned count = stagesOfRings(kernel, {stageBytes, held, !findSettlesToDefer().empty()},
                                       options.schedule.stages, options.machine);
  if (count < 2)
    for (Feed &feed : feeds)
      feed.alloc()->moveBefore(feed.store);
  return count;
}

void LoopPipeliner::open(Ring &ring) {
  builder.setInsertionPointToStart(kernel.getBody());
  auto gates = SharedAllocOp::create(
      builder, SharedType::get(builder.getContext(), {stages, 2}, builder.type(DType::U64), {}));
  gates.setLasting(true);
  ring.gates = gates;
  unsigned boxBytes = 0;
  bool gathers = false;
  for (Feed &feed : ring.feeds) {
    boxBytes += feed.map ? feed.alloc().getBytes() : 0;
    gathers |= !feed.map;
    feed.alloc().getRingMutable().assign(gates);
  }
  RingOpenOp::create(builder, gates, boxBytes, gathers);
}

void LoopPipeliner::when(Value condition, function_ref<void()> build) {
  if (!condition)
    return build();
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/false);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  build();
}

/// A table that the indices read is loaded before the branch, where it can be prefetched. The rest
/// of the work is done within, since masks that cross a branch's edge each take a predicate.
void LoopPipeliner::fill(Ring &ring, Value counter, Value isWanted) {
  SmallVector<Value> inputs;
  for (Feed &feed : ring.feeds)
    llvm::append_range(inputs, feed.load->getOperands());
  const CounterSlice slice = *CounterSlice::of(loop, inputs);
  IRMapping early = slice.buildLoads(builder, counter);
  when(isWanted, [&] {
    slice.buildRest(builder, early);
    RingClaimOp::create(builder, ring.gates);
    for (Feed &feed : ring.feeds) {
      LoadOp load = feed.load;
      auto indices = llvm::map_to_vector(load.getIndices(),
                                         [&](Value index) { return early.lookupOrDefault(index); });
      if (!feed.map) {
        FetchOp::create(builder, load.getLoc(), feed.alloc(), load.getTensor(), indices,
                        builder.constant(load.getType(), 0), early.lookupOrDefault(load.getMask()),
                        /*in_bounds=*/true);
        continue;
      }
      for (Value &index : indices)
        index = buildElement(builder, index, IndexBits());
      FetchBoxOp::create(builder, load.getLoc(), feed.alloc(), load.getTensor(), indices, feed.map);
    }
    RingSendOp::create(builder, ring.gates);
  });
}

void LoopPipeliner::fillFirstStages() {
  // Operands that stay the same are stored afterwards, since that waits for their own loads.
  SmallVector<Operation *> stores;
  for (Operation *op = loop->getPrevNode(); isa_and_present<SharedAllocOp, SharedStoreOp>(op);
       op = op->getPrevNode())
    if (isa<SharedStoreOp>(op))
      stores.push_back(op);

  builder.setInsertionPoint(loop);
  const Value start = loop.getLowerBound(), stop = loop.getUpperBound();
  distance = builder.mul(loop.getStep(), stages - 1);
  runs = builder.compare(Predicate::Lt, start, stop);
  const Value isLong = builder.bitAnd(runs, staysBelow(builder, start, distance, stop));
  auto first = scf::ForOp::create(
      builder, start, builder.select(isLong, builder.add(start, distance), stop), loop.getStep());
  builder.setInsertionPointToStart(first.getBody());
  for (Ring &ring : llvm::make_second_range(rings))
    fill(ring, first.getInductionVar(), /*isWanted=*/nullptr);
  for (Operation *store : llvm::reverse(stores))
    store->moveBefore(loop);
}

/// Masks were proved for the loop's own counters, so past its end this reads the running one's.
void LoopPipeliner::refill(Ring &ring) {
  const Value counter = loop.getInductionVar();
  const Value exists = staysBelow(builder, counter, distance, loop.getUpperBound());
  fill(ring, builder.select(exists, builder.add(counter, distance), counter), exists);
}

/// All of the loop's, if each of its products only adds to its own last result, and reads no buffer
/// that the next iteration stores to. Otherwise none.
SmallVector<SettleOp> LoopPipeliner::findSettlesToDefer() {
  SmallVector<SettleOp> settles;
  loop.walk([&](SettleOp settle) { settles.push_back(settle); });
  const auto canWait = [&](SettleOp settle) {
    auto product = settle.getTile() ? settle.getTile().getDefiningOp<MultiplyOp>() : nullptr;
    if (!product || product->getParentOp() != loop || isTile(product.getA()))
      return false;
    const auto start = dyn_cast<BlockArgument>(Value(product.getStart()));
    const auto isStored = [&](Value buffer) { return loop->isAncestor(buffer.getDefiningOp()); };
    return start && start.getOwner() == loop.getBody() && start.hasOneUse() &&
           settle.getResult().hasOneUse() &&
           loop.getTiedLoopYieldedValue(start)->get() == settle.getResult() &&
           llvm::none_of(product.getBuffers(), isStored);
  };
  if (!llvm::all_of(settles, canWait))
    settles.clear();
  return settles;
}

/// The sums pass a `kiln.settle` on each side of the loop. Those tie no layouts, so nothing outside
/// can make the loop convert sums that are still in flight.
SettleOp LoopPipeliner::defer(SettleOp settle, unsigned pending) {
  auto product = settle.getTile().getDefiningOp<MultiplyOp>();
  const auto start = cast<BlockArgument>(Value(product.getStart()));
  OpOperand &initial = *loop.getTiedLoopInit(start);
  builder.setInsertionPoint(loop);
  initial.set(
      SettleOp::create(builder, product.getType(), initial.get(), ValueRange()).getResult());

  Value result = loop.getTiedLoopResult(start);
  builder.setInsertionPoint(afterLoop);
  auto final = SettleOp::create(builder, product.getType(), result, settle.getBuffers());
  result.replaceAllUsesExcept(final.getResult(), final);

  builder.setInsertionPoint(settle);
  auto earlier = SettleOp::create(builder, Type(), Value(), ValueRange(), pending);
  settle.getResult().replaceAllUsesWith(product);
  settle.erase();
  return earlier;
}

void LoopPipeliner::serve(Ring &ring, Operation *last, bool isDeferred) {
  const auto comesFirst = [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); };
  builder.setInsertionPoint(std::ranges::min(ring.feeds, comesFirst, &Feed::first).first);
  if (!isa<SettleOp>(last))
    refill(ring);
  RingTakeOp::create(builder, ring.gates);
  builder.setInsertionPoint(last);
  if (isa<SettleOp>(last) && !isDeferred)
    refill(ring);
  builder.setInsertionPointAfter(last);
  const auto free = [&] { RingFreeOp::create(builder, ring.gates); };
  if (!isDeferred)
    return free();
  when(builder.compare(Predicate::Ne, loop.getInductionVar(), loop.getLowerBound()), free);
  refill(ring);
  builder.setInsertionPoint(afterLoop);
  when(runs, free);
}

void LoopPipeliner::run(const Options &options, Report &report) {
  stages = chooseStages(options);
  for (Feed &feed : feeds)
    if (stages >= 2)
      noteOperand(report, feed.alloc(), feed.map ? Path::Boxes : Path::Chunks, feed.toBoxes,
                  stages);
    else
      noteOperand(report, feed.alloc(), Path::Stored,
                  options.schedule.stages == 1 ? "the schedule has one stage"
                                               : "shared memory has no room for two stages");
  if (stages < 2)
    return;
  report.schedule.stages = std::max(report.schedule.stages, stages);

  for (Ring &ring : llvm::make_second_range(rings))
    open(ring);
  fillFirstStages();
  // What follows the loop is put before this constant, and so keeps its order.
  builder.setInsertionPointAfter(loop);
  afterLoop = builder.constant(DType::Bool, 0).getDefiningOp();
  const SmallVector<SettleOp> settles = findSettlesToDefer();
  DenseMap<Operation *, Operation *> deferred;
  for (SettleOp settle : settles)
    deferred[settle] = defer(settle, settles.size());
  for (auto &[last, ring] : rings)
    serve(ring, deferred.lookup_or(last, last), deferred.contains(last));
  for (Feed &feed : feeds)
    feed.store.erase();
}

} // namespace

void pipelineProducts(KernelOp kernel, const Options &options, Report &report) {
  if (!holdsAny<MultiplyOp>(kernel))
    return;
  // The analyses know the original values alone, so every feed is found before any loop changes.
  llvm::MapVector<scf::ForOp, SmallVector<Feed>> loops;
  const FeedFinder finder(kernel, options.machine, report);
  kernel.walk([&](SharedStoreOp store) {
    if (const std::optional<Feed> feed = finder.match(store))
      loops[cast<scf::ForOp>(store->getParentOp())].push_back(*feed);
  });
  for (auto &[loop, feeds] : loops)
    LoopPipeliner(kernel, loop, feeds).run(options, report);
  eliminateDeadValues(kernel);
}

} // namespace kiln::lowering
