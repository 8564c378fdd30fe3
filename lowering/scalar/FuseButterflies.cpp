#include "lowering/scalar/Passes.h"

#include "lowering/scalar/Rewriter.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool haveSameOperands(BinaryOp a, BinaryOp b) {
  return (a.getLhs() == b.getLhs() && a.getRhs() == b.getRhs()) ||
         (a.getLhs() == b.getRhs() && a.getRhs() == b.getLhs());
}

} // namespace

void fuseButterflies(KernelOp kernel) {
  Rewriter rewriter(kernel);
  kernel.walk([&](SelectOp select) {
    const bool addsIfTrue = static_cast<bool>(definedAs(BinaryKind::Add, select.getIfTrue()));
    BinaryOp sum = definedAs(BinaryKind::Add, select.getOperand(addsIfTrue ? 1 : 2));
    BinaryOp difference = definedAs(BinaryKind::Sub, select.getOperand(addsIfTrue ? 2 : 1));
    if (!sum || !difference || !isa<FloatType>(select.getType()) ||
        !haveSameOperands(sum, difference))
      return;
    rewriter.moveTo(select);
    // The product is exact, so the one rounding is that of the sum or of the difference.
    const Value ifTrue = rewriter.constant(select.getType(), addsIfTrue ? 1 : -1);
    const Value ifFalse = rewriter.constant(select.getType(), addsIfTrue ? -1 : 1);
    const Value sign = rewriter.select(select.getCondition(), ifTrue, ifFalse);
    rewriter.replace(select,
                     FmaOp::create(rewriter, difference.getRhs(), sign, difference.getLhs()));
  });
}

} // namespace kiln::lowering
