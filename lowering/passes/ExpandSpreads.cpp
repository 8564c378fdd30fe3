#include "lowering/passes/TeamPasses.h"

#include "dialect/ControlFlow.h"
#include "dialect/TileBuilder.h"
#include "lowering/analysis/TripSteps.h"
#include "lowering/layout/SharedLayout.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A buffer with one element for each way.
Value allocateWays(TileBuilder &builder, Type element) {
  MLIRContext *context = builder.getContext();
  const auto layout = SharedLayout::rowMajor(kWayBits, {}, byteSize(dtypeOf(element)));
  return SharedAllocOp::create(
      builder, SharedType::get(context, kWays, element, layout.toAttribute(context)),
      Space::Program);
}

/// What the last iteration of a way posted. At its first, `position` is out of range, and this
/// gives `initial`.
Value buildCarried(TileBuilder &builder, Value buffer, Value position, Value initial) {
  const Value other = builder.broadcast(initial, 1);
  const Value taken = SharedTakeOp::create(builder, other.getType(), buffer,
                                           builder.broadcast(position, 1), /*axis=*/0, other);
  return builder.reshape(taken, {});
}

/// The first use of `value` in the innermost branch that has them all, or else in its own block. A
/// value that is read there takes no register until then.
Operation *findLatestPlace(BlockArgument value) {
  Block *block = value.getOwner();
  while (true) {
    Operation *first = &block->back();
    for (Operation *user : value.getUsers())
      if (Operation *holder = block->findAncestorOpInBlock(*user); holder->isBeforeInBlock(first))
        first = holder;
    const auto hasAllUses = [&](Region &side) {
      return llvm::all_of(value.getUsers(), [&](Operation *user) {
        return side.isAncestor(user->getParentRegion());
      });
    };
    auto *side = llvm::find_if(first->getRegions(), hasAllUses);
    if (!isa<scf::IfOp>(first) || side == first->getRegions().end())
      return first;
    block = &side->front();
  }
}

/// The number of teams divides that of the ways, so all of a way's iterations fall to one team.
void expand(SpreadOp spread) {
  TileBuilder builder(spread);
  SmallVector<Value> buffers;
  for (Value initial : spread.getInits())
    buffers.push_back(allocateWays(builder, initial.getType()));

  auto team = TeamOp::create(builder);
  const Value first = builder.bitAnd(team.getIndex(), kWays - 1); // This shows its range.
  const Value teams =
      builder.binary(BinaryKind::Shl, builder.constant(DType::I64, 1), team.getBits());
  auto loop = scf::ForOp::create(builder, first, spread.getCount(), teams);
  Block &body = *spread.getBody();
  const Value number = loop.getInductionVar();
  body.getArgument(0).replaceAllUsesWith(number);

  builder.setInsertionPointToStart(loop.getBody());
  const Value way = builder.bitAnd(number, kWays - 1);
  const Value previous = builder.select(builder.compare(Predicate::Ge, number, kWays), way,
                                        builder.constant(DType::I64, -1));
  for (auto [argument, buffer, initial] :
       llvm::zip(body.getArguments().drop_front(), buffers, spread.getInits())) {
    TileBuilder atUse(findLatestPlace(argument));
    argument.replaceAllUsesWith(buildCarried(atUse, buffer, previous, initial));
  }
  loop.getBody()->getOperations().splice(builder.getInsertionPoint(), body.getOperations(),
                                         body.begin(), std::prev(body.end()));
  for (auto [buffer, value] : llvm::zip(buffers, body.back().getOperands()))
    PostOp::create(builder, buffer, way, value);

  builder.setInsertionPoint(spread);
  for (auto [result, buffer, initial] :
       llvm::zip(spread.getResults(), buffers, spread.getInits())) {
    const Value hasRun = builder.compare(Predicate::Lt, builder.iota(kWays),
                                         builder.broadcast(spread.getCount(), kWays));
    const Value posted = SharedLoadOp::create(builder, result.getType(), buffer, Value());
    result.replaceAllUsesWith(builder.select(hasRun, posted, builder.broadcast(initial, kWays)));
  }
  spread.erase();
}

} // namespace

void expandSpreads(KernelOp kernel, Report &report) {
  report.chooser.trips = findTripSteps(kernel);
  kernel.walk([&](SpreadOp loop) { report.chooser.isUneven |= loopDepth(loop) > 0; });
  kernel.walk(expand);
}

} // namespace kiln::lowering
