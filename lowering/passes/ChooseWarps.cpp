#include "lowering/passes/Passes.h"

#include "dialect/Work.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void chooseWarps(KernelOp kernel, const Options &options) {
  if (options.schedule.warps != 0)
    kernel.setWarps(options.schedule.warps);
  else if (!kernel.getWarps())
    kernel.setWarps(defaultWarps(kernel));
}

} // namespace kiln::lowering
