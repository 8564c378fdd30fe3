#include "lowering/passes/BuildElement.h"

#include "lowering/layout/IndexMaps.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using ElementCache = DenseMap<std::pair<Value, unsigned>, Value>;

Value buildElement(TileBuilder &builder, Value tile, IndexBits index, ElementCache &cache) {
  if (const Value scalar = uniformScalarOf(tile))
    return scalar;
  if (const Value known = cache.lookup({tile, index.value()}))
    return known;
  Operation *op = tile.getDefiningOp();
  if (isa<IotaOp>(op))
    return builder.constant(elementOf(tile.getType()), index.value());
  if (auto table = dyn_cast<TableOp>(op))
    return ConstantOp::create(builder, cast<TypedAttr>(table.getValues()[index.value()]));
  if (rearranges(op))
    return buildElement(builder, op->getOperand(0), Rearrangement::of(op).map(index), cache);
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(buildElement(builder, operand, index, cache));
  return cache[{tile, index.value()}] = builder.like(op, operands);
}

} // namespace

Value buildElement(TileBuilder &builder, Value tile, IndexBits index) {
  ElementCache cache;
  return buildElement(builder, tile, index, cache);
}

} // namespace kiln::lowering
