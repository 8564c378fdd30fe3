#include "lowering/analysis/Provenance.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Shared operands could double the search at each step. Past this, the rest stay whole.
constexpr unsigned kMaxSplits = 256;

} // namespace

bool isComputedFrom(Value value, function_ref<bool(Value)> isSource) {
  llvm::SetVector<Value> found;
  found.insert(value);
  for (size_t next = 0; next < found.size(); ++next) {
    if (isSource(found[next]))
      return true;
    Operation *op = found[next].getDefiningOp();
    if (!op)
      continue;
    found.insert_range(op->getOperands());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        found.insert_range(block.getTerminator()->getOperands());
  }
  return false;
}

IndexFacts Conjunct::stretched(IndexFacts facts) const {
  for (Operation *op : llvm::reverse(stretches))
    facts = isa<SplatOp>(op) ? facts.splat(indexBits(op->getResult(0).getType()))
                             : facts.rearranged(Rearrangement::of(op));
  return facts;
}

SmallVector<Conjunct> conjunctsOf(Value mask) {
  SmallVector<Conjunct> conjuncts, open;
  if (mask)
    open.push_back({mask});
  for (unsigned splits = 0; !open.empty(); ++splits) {
    Conjunct next = open.pop_back_val();
    Operation *op = next.condition.getDefiningOp();
    const bool isStretched = rearranges(op) || isa_and_present<SplatOp>(op);
    if (splits >= kMaxSplits || !(isStretched || definedAs(BinaryKind::And, next.condition))) {
      conjuncts.push_back(std::move(next));
      continue;
    }
    if (isStretched)
      next.stretches.push_back(op);
    for (Value operand : op->getOperands())
      open.push_back({operand, next.stretches});
  }
  return conjuncts;
}

} // namespace kiln::lowering
