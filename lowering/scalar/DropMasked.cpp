#include "lowering/scalar/Passes.h"

#include "lowering/passes/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

void dropMasked(KernelOp kernel) {
  bool hasDropped = false;
  const auto drop = [&](auto access, ValueRange results) {
    if (!access.getPredicate() || constantOf(access.getPredicate()) != 0)
      return;
    access->replaceAllUsesWith(results);
    access->erase();
    hasDropped = true;
  };
  kernel.walk([&](Operation *op) {
    if (auto read = dyn_cast<ReadOp>(op))
      drop(read, read.getFallbacks());
    else if (auto write = dyn_cast<WriteOp>(op))
      drop(write, {});
  });
  if (!hasDropped)
    return;
  eliminateDeadValues(kernel);
  IRRewriter rewriter(kernel.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
}

} // namespace kiln::lowering
