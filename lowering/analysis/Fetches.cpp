#include "lowering/analysis/Fetches.h"

#include "dialect/ControlFlow.h"
#include "lowering/analysis/Demands.h"
#include "lowering/analysis/Hazards.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool isFetch(Operation *op) {
  bool loads = false, hasOtherEffects = false;
  op->walk([&](Operation *inner) {
    if (isInvariantLoad(inner))
      loads = true;
    else if (!inner->getNumRegions())
      hasOtherEffects |= !isMemoryEffectFree(inner);
  });
  return loads && !hasOtherEffects && (isa<LoadOp>(op) || tailOf(op));
}

/// The values of its own block that `op`, or anything within it, uses.
SmallVector<Value> inputsOf(Operation *op) {
  SmallVector<Value> inputs;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (operand.getParentBlock() == op->getBlock())
        inputs.push_back(operand);
  });
  return inputs;
}

} // namespace

Fetches Fetches::of(scf::ForOp loop) {
  Fetches fetches;
  DenseSet<Value> fromCounter{loop.getInductionVar()};
  const auto isFromCounter = [&](Value value) { return fromCounter.contains(value); };
  for (Operation &op : loop.getBody()->without_terminator()) {
    const bool isArithmetic = (!op.getNumRegions() || tailOf(&op)) && isMemoryEffectFree(&op);
    if ((!isArithmetic && !isFetch(&op)) || !llvm::all_of(inputsOf(&op), isFromCounter))
      continue;
    fromCounter.insert_range(op.getResults());
    if (!isArithmetic)
      llvm::append_range(fetches.results, op.getResults());
  }

  DenseSet<Value> needed(llvm::from_range, fetches.results);
  for (Operation &op : llvm::reverse(*loop.getBody()))
    if (llvm::any_of(op.getResults(), [&](Value result) { return needed.contains(result); })) {
      fetches.code.push_back(&op);
      needed.insert_range(inputsOf(&op));
    }
  std::ranges::reverse(fetches.code);
  return fetches;
}

int64_t Fetches::bytes() const {
  int64_t total = 0;
  for (Value result : results)
    total += bytesOf(result);
  return total;
}

} // namespace kiln::lowering
