#include "lowering/passes/SchedulePasses.h"

#include "dialect/Teams.h"
#include "dialect/Work.h"
#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/analysis/ProductSchedule.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A thread's code is not made longer than this for the sake of speed.
constexpr int64_t kLongThread = 50'000;
/// One warp can hold such a tile, as it must to share its block with other programs.
constexpr int64_t kMaxTileOfSlot = 1024;

unsigned warpsFor(KernelOp kernel, const Demands &demands, const Options &options) {
  // The front end has bounded the code's length with these.
  const unsigned bounded = warpsForLargestTile(kernel);
  if (hasSpreadLoop(kernel))
    return bounded;
  const bool needsSlots =
      options.schedule.pack > 1 && !kernel.getPack() && demands.largestTile <= kMaxTileOfSlot;
  unsigned warps = needsSlots ? 1 : defaultWarps(kernel, demands, options.machine);
  while (warps < bounded && codeLength(kernel, warps) > kLongThread)
    warps *= 2;
  return warps;
}

} // namespace

void chooseWarps(KernelOp kernel, const Options &options) {
  if (holdsAny<MultiplyOp>(kernel)) // Its warps are chosen.
    return kernel.setRegisters(registersOfProducts(kernel, options.machine));
  const Demands demands = DemandMeter(kernel).within(kernel);
  if (options.schedule.warps != 0)
    kernel.setWarps(options.schedule.warps);
  else if (!kernel.getWarps())
    kernel.setWarps(warpsFor(kernel, demands, options));
  // A block of several teams or slots has more threads than these warps.
  if (!hasSpreadLoop(kernel) && (kernel.getPack() || options.schedule.pack <= 1))
    kernel.setRegisters(registerLimit(demands, *kernel.getWarps(), options.machine));
}

} // namespace kiln::lowering
