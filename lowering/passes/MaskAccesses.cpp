#include "lowering/passes/Passes.h"

#include "dialect/TileBuilder.h"
#include "lowering/analysis/DataFlow.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// `0 <= index < extent`. The test is made on the index as the user wrote it, before it was
/// stretched to the access's shape, so that it is one operation with the user's own `i < N`.
Value buildRangeTest(TileBuilder &builder, Value index, Value extent) {
  SmallVector<Operation *> stretches;
  while (isa_and_present<SplatOp, BroadcastOp, ReshapeOp>(index.getDefiningOp()))
    index = stretches.emplace_back(index.getDefiningOp())->getOperand(0);
  const Value notNegative = builder.compare(Predicate::Ge, index, 0);
  const Value limit = builder.splatLike(extent, index.getType());
  Value test = builder.bitAnd(notNegative, builder.compare(Predicate::Lt, index, limit));
  for (Operation *op : llvm::reverse(stretches)) {
    const ArrayRef<int64_t> shape = shapeOf(op->getResult(0).getType());
    test = isa<ReshapeOp>(op) ? builder.reshape(test, shape) : builder.broadcast(test, shape);
  }
  return test;
}

/// The values that are computed from loaded data. One that is merely chosen by it does not count,
/// since `where(keep, i, -1)` is a way to write a mask.
DenseSet<Value> findLoadedData(KernelOp kernel) {
  DenseSet<Value> loaded;
  SmallVector<Value> worklist;
  kernel.walk([&](LoadOp load) { worklist.push_back(load); });
  while (!worklist.empty()) {
    const Value value = worklist.pop_back_val();
    if (!loaded.insert(value).second)
      continue;
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      const bool isFirst = use.getOperandNumber() == 0;
      llvm::append_range(worklist, forwardedTo(use));
      if (auto loop = dyn_cast<scf::ForOp>(user); loop && isFirst)
        worklist.push_back(loop.getInductionVar());
      if (isa<KilnDialect>(user->getDialect()) && !(isa<SelectOp>(user) && isFirst))
        llvm::append_range(worklist, user->getResults());
    }
  }
  return loaded;
}

void maskAccess(AccessOpInterface access, const DenseSet<Value> &mustBeInRange) {
  TileBuilder builder(access);
  ViewOp view = access.getView();
  auto load = dyn_cast<LoadOp>(*access);
  const bool expectsMisses = load && load.getOther();

  Value mask = access.getMask();
  SmallVector<std::pair<unsigned, Value>> suspects;
  for (auto [axis, index, extent] : llvm::enumerate(access.getIndices(), view.getShape())) {
    const Value inRange = buildRangeTest(builder, index, extent);
    if (mustBeInRange.contains(index) && !expectsMisses)
      suspects.emplace_back(axis, inRange);
    else
      mask = builder.both(mask, inRange);
  }
  for (auto [axis, inRange] : suspects) {
    const Value isFine =
        mask ? builder.bitOr(builder.unary(UnaryKind::Not, mask), inRange) : inRange;
    const std::string message = ("an index that comes from loaded data is out of range on axis " +
                                 Twine(axis) + " of '" + view.getName() + "'")
                                    .str();
    AssertOp::create(builder, isFine, message, access.getIndices()[axis]);
    mask = builder.both(mask, inRange);
  }
  if (mask)
    access.getMaskMutable().assign(mask);
  access.setInBounds(true);
}

} // namespace

void maskAccesses(KernelOp kernel) {
  const DenseSet<Value> loaded = kernel.getChecked() ? findLoadedData(kernel) : DenseSet<Value>();
  kernel.walk([&](AccessOpInterface access) {
    if (!access.getInBounds())
      maskAccess(access, loaded);
  });
}

} // namespace kiln::lowering
