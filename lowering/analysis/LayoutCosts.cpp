#include "lowering/analysis/LayoutCosts.h"

#include "lowering/layout/CombiningSteps.h"
#include "lowering/layout/Route.h"

using kiln::support::Costs;

namespace kiln::lowering {
namespace {

/// What a window adds to the cost of each run.
double windowCost(const Costs &costs, const AccessPattern &pattern, const AccessPlan &plan,
                  const Layout &layout) {
  // Aligned rows seldom end within a run, so there is only the test for it.
  if (plan.alignment == plan.runBytes)
    return costs.memoryInstruction;
  // The runs that a thread has of one row or chain share the cost of its ragged ends.
  const auto raggedEnds = [&](IndexBits along) {
    return costs.windowMask / (1U << (along & layout.inRegisters() & ~plan.run.reach()).count());
  };
  const bool canSplit = static_cast<bool>(plan.run.reach() & ~pattern.uniformMask);
  if (pattern.isLoad)
    return costs.windowShift + (canSplit ? raggedEnds(pattern.address.regular) : 0);
  return costs.windowShift + costs.shuffle * plan.runBytes / sizeof(uint32_t) +
         (canSplit ? costs.maskedChainFactor : 1) * raggedEnds(plan.chain.reach());
}

} // namespace

double conversionCost(const Costs &costs, const Layout &held, const Layout &wanted) {
  switch (routeBetween(held, wanted)) {
  case Route::Registers:
    return held.threads == wanted.threads ? 0 : held.registerCount();
  case Route::Shuffles:
    return costs.shuffle * wanted.registerCount();
  case Route::SharedMemory:
    return costs.barriersOfExchange * costs.barrier +
           costs.sharedAccess * (held.registerCount() + wanted.registerCount());
  }
  llvm_unreachable("not a route");
}

double accessCost(const Costs &costs, const AccessPattern &pattern, const Layout &layout) {
  const AccessPlan plan = pattern.plan(layout);
  const unsigned sectors = pattern.sectorsPerInstruction(layout);
  const unsigned bytes = plan.runBytes << layout.inLanes().count();
  const bool isPartial = bytes < sectors * kSectorBytes;
  const double perSector = pattern.isLoad
                               ? (isPartial ? costs.sectorPartlyRead : costs.sectorRead)
                               : (isPartial ? costs.sectorPartlyWritten : costs.sectorWritten);
  double perRun = costs.memoryInstruction + perSector * sectors;
  // Each chunk of a window visits the sectors again, which tells where they are scattered.
  if (isPartial && plan.chunkBytes < plan.runBytes)
    perRun += perSector * sectors * plan.runBytes / plan.chunkBytes;
  // Where a warp's elements are adjacent but start anywhere, they reach into one more sector, which
  // the next instruction fills.
  const IndexBits inInstruction = plan.run.reach() | layout.inLanes();
  if (!isPartial &&
      pattern.address.trailingZeros(inInstruction) < llvm::Log2_32(support::kMaxAccessBytes))
    perRun +=
        pattern.isLoad ? costs.sectorPartlyRead : costs.sectorPartlyRead + costs.sectorWritten;
  if (plan.method == AccessPlan::Method::Window)
    perRun += windowCost(costs, pattern, plan, layout);
  return (layout.registerCount() >> plan.run.size()) * perRun;
}

double combiningCost(const Costs &costs, mlir::Operation *reduceOrScan, const Layout &layout) {
  double cost = 0;
  const Layout *held = &layout;
  for (const CombiningStep &step : combiningSteps(reduceOrScan, layout)) {
    if (step.gathered)
      cost += conversionCost(costs, *held, *step.gathered);
    cost += step.result.registerCount() * (1 + (step.shuffles ? costs.shuffle : 0));
    held = &step.result;
  }
  return cost * reduceOrScan->getNumOperands();
}

} // namespace kiln::lowering
