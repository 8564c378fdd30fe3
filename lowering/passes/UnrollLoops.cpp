#include "lowering/passes/SchedulePasses.h"

#include "dialect/TileBuilder.h"
#include "dialect/Work.h"
#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/analysis/IndexAnalysis.h"
#include "lowering/analysis/Loops.h"
#include "lowering/passes/Report.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A longer body gains nothing, and the driver can take minutes over it.
constexpr int64_t kMaxInstructions = 8192;

int64_t instructionsOfAllThreads(scf::ForOp loop) {
  int64_t count = 0;
  loop.getBody()->walk([&](Operation *op) {
    if (auto access = dyn_cast<AccessOpInterface>(op))
      count += elementCount(access.getData().getType());
    else if (op->hasTrait<PerElement>())
      count += instructionsPerElement(op) * elementCount(op->getResult(0).getType());
  });
  return count;
}

/// Puts a loop of `factor` iterations at a time before `loop`, which keeps those left over.
void unroll(scf::ForOp loop, int64_t step, unsigned factor) {
  TileBuilder builder(loop);
  const Value stop = builder.sub(loop.getUpperBound(), (factor - 1) * step);
  // The last value that it carries is where the leftover iterations start.
  SmallVector<Value> inits(loop.getInitArgs());
  inits.push_back(loop.getLowerBound());
  auto unrolled = scf::ForOp::create(builder, loop.getLowerBound(), stop,
                                     builder.constant(DType::I64, factor * step), inits);

  builder.setInsertionPointToStart(unrolled.getBody());
  SmallVector<Value> carried(unrolled.getRegionIterArgs().drop_back());
  for (unsigned copy = 0; copy < factor; ++copy) {
    IRMapping values;
    values.map(loop.getInductionVar(), builder.add(unrolled.getInductionVar(), copy * step));
    values.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      builder.clone(op, values);
    for (auto [value, yielded] : llvm::zip(carried, loop.getYieldedValues()))
      value = values.lookupOrDefault(yielded);
  }
  carried.push_back(builder.add(unrolled.getInductionVar(), factor * step));
  scf::YieldOp::create(builder, carried);

  loop.getInitArgsMutable().assign(unrolled.getResults().drop_back());
  loop.setLowerBound(unrolled.getResults().back());
}

} // namespace

void unrollLoops(KernelOp kernel, const Options &options, Report &report) {
  const Schedule &asked = options.schedule;
  // The default is to unroll for the sake of the default's prefetching alone.
  const unsigned factor =
      asked.unroll || asked.stages ? asked.unroll : defaultUnroll(kernel, options.machine);
  if (factor < 2 || holdsAny<MultiplyOp>(kernel))
    return;
  const IndexAnalysis analysis(kernel);
  const int64_t threads = kWarpSize * kernel.getWarps().value_or(kMaxWarps);
  const auto loops = llvm::filter_to_vector(findStreamingLoops(kernel), [&](scf::ForOp loop) {
    // Bounds this far from the ends of `i64` cannot wrap, whatever is added here.
    const Interval stop = analysis[loop.getUpperBound()].range;
    return llvm::isInt<32>(constantOf(loop.getStep()).value_or(INT64_MAX)) &&
           stop.min >= -kExtentLimit && stop.max <= kExtentLimit &&
           factor * instructionsOfAllThreads(loop) <= kMaxInstructions * threads;
  });
  for (scf::ForOp loop : loops)
    unroll(loop, *constantOf(loop.getStep()), factor);
  report.schedule.unroll = loops.empty() ? 1 : factor;
}

} // namespace kiln::lowering
