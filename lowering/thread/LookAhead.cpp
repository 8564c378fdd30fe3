// A team loads a tile, waits, and works on it, so that memory idles for part of each round. Holding
// the next tile in registers would cost the warps that hide that wait. Asking L2 for it costs none.
//
// That pays where teams make few rounds: in a cluster, or with kept tiles. A long stream that
// already fills the memory's bandwidth is slowed by a tenth.

#include "lowering/thread/Accesses.h"

#include "dialect/ControlFlow.h"
#include "dialect/Teams.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The spread loop in each of whose iterations `op` runs, a split tail aside. Null if there is
/// none.
scf::ForOp spreadLoopOf(Operation *op) {
  Operation *parent = op->getParentOp();
  if (tailOf(parent) && !isInTail(op))
    parent = parent->getParentOp();
  return isSpreadLoop(parent) ? cast<scf::ForOp>(parent) : nullptr;
}

/// How far an index moves from one iteration to the next, if that is a constant.
std::optional<int64_t> stepIn(scf::ForOp loop, const IndexFacts &index) {
  const auto isKnown = [&](const LinearForm::Term &term) {
    return term.first == loop.getInductionVar() || loop.isDefinedOutsideOfLoop(term.first);
  };
  if (!index.origin || !llvm::all_of(index.origin->terms, isKnown))
    return std::nullopt;
  return index.origin->coefficientOf(loop.getInductionVar());
}

} // namespace

void ThreadAccess::emitLookAhead() {
  scf::ForOp loop = spreadLoopOf(access);
  const TeamPlace &place = thread.place;
  if (!loop || plan.runBytes != kMaxAccessBytes ||
      (place.teams.cluster == 1 && !place.teams.keptBytes))
    return;
  Value elements = builder.constant(DType::I64, 0);
  for (auto [index, stride] : llvm::zip(access.getIndices(), view.getStrides())) {
    const std::optional<int64_t> step = stepIn(loop, thread.analysis[index]);
    if (!step)
      return;
    elements = builder.add(elements, builder.mul(thread.scalarOf(stride), *step));
  }
  if (constantOf(elements) == 0)
    return;

  const Value teams = thread.scalarOf(loop.getStep());
  const Value bytes = builder.mul(teams, builder.mul(elements, pattern.elementBytes));
  const Value hasNext = builder.compare(Predicate::Lt, thread.scalarOf(loop.getInductionVar()),
                                        builder.sub(thread.scalarOf(loop.getUpperBound()), teams));
  const Value pays = builder.bitOr(builder.compare(Predicate::Gt, place.ranks, 1),
                                   builder.compare(Predicate::Gt, place.keptRounds, 0));
  const Value predicate = builder.bitAnd(hasNext, pays);
  for (const RunRegisters &run : runs) {
    const Value anchor = builder.add(anchors[anchorOf(run[0])], bytes);
    PrefetchOp::create(builder, builder.add(anchor, offsetOf(run[0])), predicate);
  }
}

} // namespace kiln::lowering
