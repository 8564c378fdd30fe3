#include "lowering/analysis/LayoutCosts.h"

#include "lowering/layout/CombiningSteps.h"
#include "lowering/layout/Route.h"

using kiln::support::Costs;

namespace kiln::lowering {

double conversionCost(const Costs &costs, const Layout &held, const Layout &wanted) {
  switch (routeBetween(held, wanted)) {
  case Route::Registers:
    return held.threads == wanted.threads ? 0 : held.registerCount();
  case Route::Shuffles:
    return costs.shuffle * wanted.registerCount();
  case Route::SharedMemory:
    return costs.barrier + costs.sharedAccess * (held.registerCount() + wanted.registerCount());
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
  if (plan.method == AccessPlan::Method::Window)
    perRun += costs.windowShift + (plan.run.reach() & ~pattern.uniformMask ? costs.windowMask : 0);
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
