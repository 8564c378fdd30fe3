#include "lowering/analysis/Recomputable.h"

#include "lowering/layout/IndexMaps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A longer chain is real work, not worth repeating. The limit also bounds every recursion here.
constexpr unsigned kMaxDepth = 24;

using ElementCache = DenseMap<std::pair<Value, unsigned>, Value>;

Value buildElement(TileBuilder &builder, Value tile, unsigned index, ElementCache &cache) {
  if (const Value scalar = uniformScalarOf(tile))
    return scalar;
  if (const Value known = cache.lookup({tile, index}))
    return known;
  Operation *op = tile.getDefiningOp();
  if (isa<IotaOp>(op))
    return builder.constant(elementOf(tile.getType()), index);
  if (rearranges(op))
    return buildElement(builder, op->getOperand(0), Rearrangement::of(op).map(index), cache);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(buildElement(builder, operand, index, cache));
  return cache[{tile, index}] = buildLike(builder, op, operands);
}

} // namespace

RecomputableTiles::RecomputableTiles(KernelOp kernel) {
  kernel.walk([&](Operation *op) {
    if (isa<IotaOp, SplatOp>(op)) {
      depths[op->getResult(0)] = 0;
      return;
    }
    if (!op->hasTrait<PerElement>() && !isa<ReshapeOp, BroadcastOp, TransposeOp>(op))
      return;
    unsigned depth = 0;
    for (Value operand : op->getOperands())
      depth = std::max(depth, depths.lookup_or(operand, kMaxDepth) + 1);
    if (depth <= kMaxDepth)
      depths[op->getResult(0)] = depth;
  });
}

Value buildElement(TileBuilder &builder, Value tile, unsigned index) {
  ElementCache cache;
  return buildElement(builder, tile, index, cache);
}

Value buildLike(TileBuilder &builder, Operation *op, ValueRange operands) {
  const Type type = op->getResult(0).getType();
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](UnaryOp unary) { return builder.unary(unary.getKind(), operands[0]); })
      .Case([&](BinaryOp binary) {
        return builder.binary(binary.getKind(), operands[0], operands[1]);
      })
      .Case([&](CompareOp compare) {
        return builder.compare(compare.getPredicate(), operands[0], operands[1]);
      })
      .Case([&](FmaOp) { return FmaOp::create(builder, operands[0], operands[1], operands[2]); })
      .Case([&](SelectOp) { return builder.select(operands[0], operands[1], operands[2]); })
      .Case([&](CastOp) { return builder.cast(operands[0], dtypeOf(type)); })
      .Case([&](BitcastOp) { return builder.bitcast(operands[0], dtypeOf(type)); });
}

} // namespace kiln::lowering
