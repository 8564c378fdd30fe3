#include "lowering/scalar/Passes.h"

#include "lowering/scalar/Rewriter.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void fuseRoundTrips(KernelOp kernel) {
  Rewriter rewriter(kernel);
  kernel.walk([&](CastOp back) {
    if (!isa<Float4E2M1FNType>(back.getInput().getType()) || !back.getType().isF32())
      return;
    const Value original = sourceOfCast(back.getInput());
    if (!original || !original.getType().isF32())
      return;
    rewriter.moveTo(back);
    rewriter.replace(back, RoundToF4Op::create(rewriter, original));
  });
}

} // namespace kiln::lowering
