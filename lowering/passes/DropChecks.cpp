#include "lowering/passes/Passes.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Records `argument % constant == 0`.
void learnDivisibility(KernelOp kernel, Value condition) {
  auto compare = condition.getDefiningOp<CompareOp>();
  if (!compare || compare.getPredicate() != Predicate::Eq || constantOf(compare.getRhs()) != 0)
    return;
  auto remainder = definedAs(BinaryKind::Mod, compare.getLhs());
  if (!remainder)
    return;
  const auto argument = dyn_cast<BlockArgument>(remainder.getLhs());
  const int64_t divisor = constantOf(remainder.getRhs()).value_or(0);
  if (argument && divisor > 0)
    kernel.assumeMultiple(argument.getArgNumber(), divisor & -divisor);
}

} // namespace

void dropChecks(KernelOp kernel) {
  kernel.walk([&](Operation *op) {
    if (auto require = dyn_cast<RequireOp>(op))
      learnDivisibility(kernel, require.getCondition());
    if (isa<RequireOp>(op) || (isa<AssertOp>(op) && !kernel.getChecked()))
      op->erase();
  });
}

} // namespace kiln::lowering
