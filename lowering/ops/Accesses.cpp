// Loads, stores and atomics on tensors.

#include "lowering/thread/Accesses.h"
#include "dialect/ControlFlow.h"
#include "lowering/ops/Families.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Rows that start anywhere are seldom just as long as their tile, so this twin hardly runs.
bool isForFullOddRows(AccessOpInterface access, const IndexAnalysis &analysis) {
  return tailOf(access->getParentOp()) == Tail::Common && !isInTail(access) &&
         !startsAligned(access.getView(), analysis);
}

struct AccessLayouts : GroupedLayouts<AccessLayouts> {
  static void tie(Operation *op, LayoutTies &ties) { OneLayout::tie(op, ties); }

  static void weigh(Operation *op, LayoutGraph &graph, double runs) {
    auto access = cast<AccessOpInterface>(op);
    OpOperand *written = access.getWrittenData();
    const bool isDetachable = llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
      return &use == written || !isTile(use.get()) || graph.recomputable.contains(use.get());
    });
    TileGroup &group = written ? graph[*written] : graph[access.getData()];
    group.accesses.push_back({op, AccessPattern(access, graph.analysis),
                              isForFullOddRows(access, graph.analysis) ? 0 : runs, isDetachable});
  }

  static Layout demand(Operation *op, OpOperand &use, const LayoutChoice &choice) {
    return choice.ofAccess.lookup_or(op, choice.of(use));
  }
  static Layout supply(Operation *op, Value result, const LayoutChoice &choice) {
    return choice.ofAccess.lookup_or(op, choice.of(result));
  }
};

void lowerAccess(Distributor &thread, AccessOpInterface op) {
  ThreadAccess access(thread, op);
  if (thread.isChecked)
    access.emitNote();
  if (op.getWrittenData())
    return access.emitWrite();
  thread.define(op.getData(), access.emitLoad());
  access.emitLookAhead();
}

} // namespace

void attachAccessModels(MLIRContext &context) {
  attach<AccessLayouts, LoadOp, StoreOp, AtomicOp>(context);
  attach<DistributeBy<lowerAccess>, LoadOp, StoreOp, AtomicOp>(context);
  attach<DistributeBy<lowerToNothing>, ViewOp>(context); // Accesses read its operands.
}

} // namespace kiln::lowering
