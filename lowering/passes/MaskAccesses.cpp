#include "lowering/passes/Passes.h"

#include "dialect/ControlFlow.h"
#include "dialect/TileBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Applies `make` to an index as the user wrote it, and stretches the result as the index was.
Value beforeStretching(TileBuilder &builder, Value index, function_ref<Value(Value)> make) {
  Operation *op = index.getDefiningOp();
  if (!isa_and_present<SplatOp, BroadcastOp, ReshapeOp>(op))
    return make(index);
  const Value made = beforeStretching(builder, op->getOperand(0), make);
  if (made == op->getOperand(0))
    return index;
  const ArrayRef<int64_t> shape = shapeOf(index.getType());
  return isa<ReshapeOp>(op) ? builder.reshape(made, shape) : builder.broadcast(made, shape);
}

/// `0 <= index < extent`, built so that it is one operation with the user's own `i < N`.
Value buildRangeTest(TileBuilder &builder, Value index, Value extent) {
  return beforeStretching(builder, index, [&](Value written) {
    const Value notNegative = builder.compare(Predicate::Ge, written, 0);
    const Value limit = builder.splatLike(extent, written.getType());
    return builder.bitAnd(notNegative, builder.compare(Predicate::Lt, written, limit));
  });
}

/// Neighbours in `i % N` are not known to be adjacent, since it is all 0 where `N` is 0. On an axis
/// of extent `N` that case is masked anyway, so it can take the least `N` that is not 0.
Value withPositiveDivisor(TileBuilder &builder, Value index, Value extent) {
  auto argument = dyn_cast<BlockArgument>(extent);
  if (!argument)
    return index;
  auto kernel = cast<KernelOp>(argument.getOwner()->getParentOp());
  const int64_t least = kernel.getArgumentMultiples()[argument.getArgNumber()];
  return beforeStretching(builder, index, [&](Value written) {
    auto rest = definedAs(BinaryKind::Mod, written);
    if (!rest || uniformScalarOf(rest.getRhs()) != extent)
      return written;
    const Value divisor = builder.binary(BinaryKind::Max, extent, least);
    return builder.binary(BinaryKind::Mod, rest.getLhs(),
                          builder.splatLike(divisor, written.getType()));
  });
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
  SmallVector<Value> indices;
  SmallVector<std::pair<unsigned, Value>> suspects;
  for (auto [axis, index, extent] : llvm::enumerate(access.getIndices(), view.getShape())) {
    indices.push_back(withPositiveDivisor(builder, index, extent));
    const Value inRange = buildRangeTest(builder, indices.back(), extent);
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
  access.getIndicesMutable().assign(indices);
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
