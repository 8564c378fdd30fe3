// A team loads a tile, waits, and works on it, so that memory idles for part of each round. Holding
// the next tile in registers would cost the warps that hide that wait. Asking L2 for it costs none.
//
// That pays where teams make few rounds: in a cluster, or with kept tiles. A long stream that
// already fills the memory's bandwidth is slowed by a tenth.
//
// It pays too where a tile is so large that an SM holds only one or two programs. The next tile is
// then that of a program which is soon to start, since programs start in the order of their
// numbers.

#include "lowering/thread/Accesses.h"

#include "dialect/ControlFlow.h"
#include "dialect/Teams.h"
#include "lowering/analysis/DefaultSchedule.h"
#include "lowering/analysis/Provenance.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Which tile comes next: that for which `counter` is greater by `step`.
struct Next {
  Value counter;
  function_ref<bool(Value)> isSteady; ///< Whether a scalar is the same for that tile.
  Value step, end;                    ///< These two are a thread's.
};

/// The spread loop in each of whose iterations `op` runs, a split tail aside. Null if there is
/// none.
scf::ForOp spreadLoopOf(Operation *op) {
  Operation *parent = op->getParentOp();
  if (tailOf(parent) && !isInTail(op))
    parent = parent->getParentOp();
  return isSpreadLoop(parent) ? cast<scf::ForOp>(parent) : nullptr;
}

/// How far an index moves for each unit of the counter, if that is a constant.
std::optional<int64_t> slopeOf(const IndexFacts &index, const Next &next) {
  const auto isKnown = [&](const LinearForm::Term &term) {
    return term.first == next.counter || next.isSteady(term.first);
  };
  if (!index.origin || !llvm::all_of(index.origin->terms, isKnown))
    return std::nullopt;
  return index.origin->coefficientOf(next.counter);
}

class LookAhead : ThreadAccess {
public:
  explicit LookAhead(const ThreadAccess &access) : ThreadAccess(access) {}

  void toNextRound(scf::ForOp loop);
  void toLaterProgram(GridOp grid);

private:
  void prefetch(const Next &next, Value pays = {});
};

void LookAhead::prefetch(const Next &next, Value pays) {
  Value elements = builder.constant(DType::I64, 0);
  for (auto [index, stride] : llvm::zip(access.getIndices(), view.getStrides())) {
    const std::optional<int64_t> slope = slopeOf(thread.analysis[index], next);
    if (!slope)
      return;
    elements = builder.add(elements, builder.mul(thread.scalarOf(stride), *slope));
  }
  if (constantOf(elements) == 0)
    return;

  const Value bytes = builder.mul(next.step, builder.mul(elements, pattern.elementBytes));
  const Value exists = builder.compare(Predicate::Lt, thread.scalarOf(next.counter),
                                       builder.sub(next.end, next.step));
  const Value predicate = builder.both(exists, pays);
  for (const RunRegisters &run : runs) {
    const Value isWanted = builder.both(predicate, maskOf(run[0]));
    if (constantOf(isWanted) == 0)
      continue;
    const Value anchor = builder.add(anchors[anchorOf(run[0])], bytes);
    PrefetchOp::create(builder, builder.add(anchor, offsetOf(run[0])), isWanted);
  }
}

void LookAhead::toNextRound(scf::ForOp loop) {
  const TeamPlace &place = thread.place;
  if (place.teams.cluster == 1 && !place.teams.keptBytes)
    return;
  const Value isInCluster = builder.compare(Predicate::Gt, place.ranks, 1);
  prefetch({loop.getInductionVar(), [&](Value value) { return loop.isDefinedOutsideOfLoop(value); },
            thread.scalarOf(loop.getStep()), thread.scalarOf(loop.getUpperBound())},
           builder.bitOr(isInCluster, builder.compare(Predicate::Gt, place.keptRounds, 0)));
}

void LookAhead::toLaterProgram(GridOp grid) {
  const Value id = grid.getResult(0);
  const auto isSteady = [&](Value value) {
    return !isComputedFrom(value, [&](Value source) { return source == id; });
  };
  prefetch({id, isSteady, builder.constant(DType::I64, thread.programsAhead),
            thread.scalarOf(grid.getSizeX())});
}

} // namespace

void ThreadAccess::emitLookAhead() {
  if (plan.runBytes != kMaxAccessBytes)
    return;
  if (scf::ForOp loop = spreadLoopOf(access))
    return LookAhead(*this).toNextRound(loop);
  if (!crowdsItsSm(cast<LoadOp>(*access)))
    return;
  for (GridOp grid : access->getParentOfType<KernelOp>().getOps<GridOp>())
    if (grid->isBeforeInBlock(grid->getBlock()->findAncestorOpInBlock(*access)))
      LookAhead(*this).toLaterProgram(grid);
}

} // namespace kiln::lowering
