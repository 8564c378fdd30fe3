// Loops and branches, the grid, barriers, and the debugging aids.

#include "dialect/ControlFlow.h"
#include "lowering/ops/Families.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A tile keeps its layout on its way through a loop or a branch.
struct ForwardingLayouts : GroupedLayouts<ForwardingLayouts> {
  static void tie(Operation *op, LayoutTies &ties) {
    for (OpOperand &use : op->getOpOperands())
      ties.tie(use, forwardedTo(use));
  }
  static void weigh(Operation *, LayoutGraph &, double) {}
};

void lowerControlFlow(Distributor &thread, Operation *op) { thread.copyControlFlow(op); }

void lowerBarrier(Distributor &thread, BarrierOp op) {
  if (thread.apart.around(op))
    thread.place.awaitTeam();
  else
    thread.place.awaitProgram();
}

/// Undoes `LaunchShape::blocksFor`.
void lowerGrid(Distributor &thread, GridOp op) {
  ThreadBuilder &builder = thread.builder;
  const auto coordinate = [&](Coordinate kind) -> Value {
    return CoordinateOp::create(builder, kind);
  };
  const TeamPlace &place = thread.place;
  const Value rankBits = builder.unary(UnaryKind::Popcount, builder.sub(place.ranks, 1));
  Value block = coordinate(Coordinate::BlockX);
  if (place.teams.cluster != 1)
    block = builder.binary(BinaryKind::Shr, block, rankBits);
  block = builder.add(builder.mul(block, place.slots), place.slot);
  const auto sizeOf = [&](Value size) { return builder.cast(thread.scalarOf(size), DType::U32); };
  const auto asLaunched = [&] {
    return Values{block, coordinate(Coordinate::BlockY), coordinate(Coordinate::BlockZ)};
  };
  const auto unflattened = [&] {
    const Value width = sizeOf(op.getSizeX());
    const Value height = sizeOf(op.getSizeY());
    const Value row = builder.binary(BinaryKind::FloorDiv, block, width);
    const Value plane = constantOf(op.getSizeZ()) == 1
                            ? builder.word(0)
                            : builder.binary(BinaryKind::FloorDiv, row, height);
    return Values{builder.sub(block, builder.mul(row, width)),
                  builder.sub(row, builder.mul(plane, height)), plane};
  };

  Values ids{block, builder.word(0), builder.word(0)};
  if (constantOf(op.getSizeY()) != 1 || constantOf(op.getSizeZ()) != 1) {
    Value fits = place.teams.slots == 1 ? Value() : builder.compare(Predicate::Eq, place.slots, 1);
    for (Value size : {op.getSizeY(), op.getSizeZ()})
      fits = builder.both(fits, builder.compare(Predicate::Le, sizeOf(size), kMaxGridYZ));
    ids = builder.branch(fits, asLaunched, unflattened);
  }
  if (place.teams.slots != 1) {
    const Value plane = builder.mul(sizeOf(op.getSizeX()), sizeOf(op.getSizeY()));
    thread.hasProgram =
        builder.compare(Predicate::Lt, block, builder.mul(plane, sizeOf(op.getSizeZ())));
  }
  for (auto [result, id] : llvm::zip(op.getResults(), ids))
    thread.define(result, {builder.cast(id, DType::I64)});
}

void lowerAssert(Distributor &thread, AssertOp op) {
  for (RegisterBits number : thread.builder.layoutOf(op.getCondition()).eachRegister())
    AssertOp::create(thread.builder, thread.registersOf(op.getCondition())[number], op.getMessage(),
                     op.getValue() ? thread.registersOf(op.getValue())[number] : Value());
}

void lowerPrint(Distributor &thread, PrintOp op) {
  ThreadBuilder &builder = thread.builder;
  builder.when(builder.compare(Predicate::Eq, builder.threadId(), 0), [&] { thread.copy(op); });
}

template <typename Model>
void attachToScf(MLIRContext &context) {
  attach<Model, scf::IfOp, scf::ForOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(context);
}

} // namespace

void attachControlModels(MLIRContext &context) {
  attachToScf<ForwardingLayouts>(context);
  attach<OneLayout, AssertOp>(context);

  attachToScf<DistributeBy<lowerControlFlow>>(context);
  attach<DistributeBy<lowerBarrier>, BarrierOp>(context);
  attach<DistributeBy<lowerGrid>, GridOp>(context);
  attach<DistributeBy<lowerAssert>, AssertOp>(context);
  attach<DistributeBy<lowerPrint>, PrintOp>(context);
}

} // namespace kiln::lowering
