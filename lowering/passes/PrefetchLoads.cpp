#include "lowering/passes/SchedulePasses.h"

#include "dialect/TileBuilder.h"
#include "dialect/Work.h"
#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/analysis/Fetches.h"
#include "lowering/analysis/Loops.h"
#include "lowering/passes/Passes.h"
#include "lowering/passes/Report.h"

#include "lowering/analysis/CounterSlice.h"
#include "lowering/analysis/ProductSchedule.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using Values = SmallVector<Value>;

/// A loop gets more than two stages only if its copies stay within this many instructions.
constexpr int64_t kMaxRepeatedLength = 20'000;
/// Each stage takes registers, where a ring's takes shared memory.
constexpr unsigned kMostStages = 4, kMostBesideProducts = 2;

/// Rebuilds one loop so that it carries what it has fetched for the next `stages - 1` iterations.
class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, Fetches fetches)
      : builder(loop), loop(loop), fetches(std::move(fetches)) {}

  void run(unsigned stages);

private:
  /// Builds `make` in a branch on `condition`, whose other side gives `otherwise`.
  Values guarded(Value condition, ValueRange otherwise, function_ref<Values()> make);
  /// The counter `ahead` iterations after `counter`, and whether that iteration exists.
  std::pair<Value, Value> lookAhead(Value counter, unsigned ahead);
  Values fetch(Value counter, Value exists);
  Values compute(Value counter, ValueRange carried, ValueRange fetched);

  TileBuilder builder;
  scf::ForOp loop;
  const Fetches fetches;
};

Values Pipeliner::guarded(Value condition, ValueRange otherwise, function_ref<Values()> make) {
  auto branch = scf::IfOp::create(builder, otherwise.getTypes(), condition, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  const OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, make());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, otherwise);
  return branch.getResults();
}

std::pair<Value, Value> Pipeliner::lookAhead(Value counter, unsigned ahead) {
  const Value distance = builder.mul(loop.getStep(), ahead);
  const Value exists = staysBelow(builder, counter, distance, loop.getUpperBound());
  return {builder.add(counter, distance), exists};
}

Values Pipeliner::fetch(Value counter, Value exists) {
  const auto zeros = llvm::map_to_vector(
      fetches.results, [&](Value result) { return builder.constant(result.getType(), 0); });
  return guarded(exists, zeros, [&] {
    IRMapping values;
    values.map(loop.getInductionVar(), counter);
    for (Operation *op : fetches.code)
      builder.clone(*op, values);
    return llvm::map_to_vector(fetches.results, [&](Value each) { return values.lookup(each); });
  });
}

Values Pipeliner::compute(Value counter, ValueRange carried, ValueRange fetched) {
  IRMapping values;
  values.map(loop.getInductionVar(), counter);
  values.map(loop.getRegionIterArgs(), carried);
  values.map(fetches.results, fetched);
  for (Operation &op : loop.getBody()->without_terminator())
    if (op.getNumResults() == 0 || !values.contains(op.getResult(0)))
      builder.clone(op, values);
  return llvm::map_to_vector(loop.getYieldedValues(),
                             [&](Value each) { return values.lookupOrDefault(each); });
}

/// A load that is shifted into place is waited for at once, which `wgmma` hides if it has started.
/// And once a product's operands are staged, the registers that they were loaded to are free.
void fetchDuringProduct(Operation *fetch) {
  const auto products = fetch->getBlock()->getOps<MultiplyOp>();
  if (products.empty())
    return;
  MultiplyOp first = *products.begin();
  if (first.getBy() == Multiplier::Wgmma)
    fetch->moveAfter(first);
  else
    fetch->moveBefore(first);
}

/// To move a register is to wait for its load. With two stages that wait ends an iteration, where
/// it is due anyway. With more, the body is repeated once for each stage, so that nothing moves.
void Pipeliner::run(unsigned stages) {
  const Value start = loop.getLowerBound(), stop = loop.getUpperBound();
  const Value runs = builder.compare(Predicate::Lt, start, stop);
  Values state(loop.getInitArgs());
  state.append(fetch(start, runs));
  for (unsigned ahead = 1; ahead + 1 < stages; ++ahead) {
    const auto [counter, exists] = lookAhead(start, ahead);
    state.append(fetch(counter, builder.bitAnd(runs, exists)));
  }

  const unsigned copies = stages == 2 ? 1 : stages;
  auto piped = scf::ForOp::create(builder, start, stop, builder.mul(loop.getStep(), copies), state);
  builder.setInsertionPointToStart(piped.getBody());
  const Value first = piped.getInductionVar();
  const ValueRange arguments = piped.getRegionIterArgs();
  Values carried(arguments.take_front(loop.getNumResults()));
  Values queue(arguments.drop_front(loop.getNumResults()));
  for (unsigned copy = 0; copy < copies; ++copy) {
    const auto [later, laterExists] = lookAhead(first, copy + stages - 1);
    queue.append(fetch(later, laterExists));
    const ValueRange oldest = ValueRange(queue).take_front(fetches.results.size());
    const auto [counter, exists] = lookAhead(first, copy);
    const auto iterate = [&] { return compute(counter, carried, oldest); };
    carried = copy == 0 ? iterate() : guarded(exists, carried, iterate);
    queue.erase(queue.begin(), queue.begin() + fetches.results.size());
  }
  if (copies == 1)
    fetchDuringProduct(queue.front().getDefiningOp());
  carried.append(queue);
  scf::YieldOp::create(builder, carried);
  loop->replaceAllUsesWith(piped.getResults().take_front(loop.getNumResults()));
  loop.erase();
}

} // namespace

void prefetchLoads(KernelOp kernel, const Options &options, Report &report) {
  const bool multiplies = holdsAny<MultiplyOp>(kernel);
  unsigned wanted = options.schedule.stages;
  if (!wanted)
    wanted = multiplies ? kMostBesideProducts : defaultStages(kernel, options.machine);
  wanted = std::min(wanted, multiplies ? kMostBesideProducts : kMostStages);
  if (wanted < 2)
    return;
  for (scf::ForOp loop : findStreamingLoops(kernel)) {
    Fetches fetches = Fetches::of(loop);
    if (llvm::none_of(fetches.results, isTile) ||
        (multiplies && !hasRegistersFor(kernel, fetches.bytes(), options.machine)))
      continue;
    // A few steps of this size cannot wrap.
    const bool isShortStep = llvm::isInt<32>(constantOf(loop.getStep()).value_or(INT64_MAX));
    const int64_t length = codeLength(loop, kernel.getWarps().value_or(kMaxWarps));
    const unsigned stages = isShortStep && wanted * length <= kMaxRepeatedLength ? wanted : 2;
    Pipeliner(loop, std::move(fetches)).run(stages);
    report.schedule.stages = std::max(report.schedule.stages, stages);
  }
  eliminateDeadValues(kernel);
}

} // namespace kiln::lowering
