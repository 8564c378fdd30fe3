#include "lowering/scalar/Passes.h"

#include "lowering/scalar/Rewriter.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void skipTruncations(KernelOp kernel) {
  Rewriter rewriter(kernel);
  kernel.walk([&](CastOp cast) {
    auto rounding = cast.getInput().getDefiningOp<UnaryOp>();
    if (!rounding || !isInteger(dtypeOf(cast.getType())))
      return;
    Value input = rounding.getInput();
    if (rounding.getKind() == UnaryKind::RoundAway) {
      rewriter.moveTo(rounding);
      input = NudgeOp::create(rewriter, input);
    } else if (rounding.getKind() != UnaryKind::Trunc) {
      return;
    }
    rewriter.moveTo(cast);
    rewriter.replace(cast, rewriter.cast(input, dtypeOf(cast.getType())));
  });
}

} // namespace kiln::lowering
