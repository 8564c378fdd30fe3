// Functions that make tiles, move their elements, or multiply them.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "kernels_dsl/frontend/check/Product.h"
#include "support/Casts.h"

namespace kiln::frontend {
namespace {

using support::DType;

llvm::Expected<Value> arange(const BuiltinCall &call) {
  int64_t size = KILN_TRY(toInteger(call.context, call[0]));
  KILN_TRY(call.context.checkShape(call[0].text, size));
  return call.builder().iota(size);
}

llvm::Expected<Value> fill(const BuiltinCall &call, const Operand &value, const Operand &type) {
  Shape shape = KILN_TRY(toShape(call.context, call[0]));
  DType dtype = KILN_TRY(toDType(call.context, type));
  mlir::Value scalar = KILN_TRY(toTyped(call.context, value, dtype, call.name));
  if (!shapeOf(scalar).empty())
    return wrongKind(call.context, value, "a scalar");
  return call.builder().broadcast(scalar, shape);
}

llvm::Expected<Value> full(const BuiltinCall &call) { return fill(call, call[1], call[2]); }

llvm::Expected<Value> zeros(const BuiltinCall &call) {
  return fill(call, {Value::integer(0), call.text}, call[1]);
}

llvm::Expected<Value> table(const BuiltinCall &call) {
  const Values *items = call[0].value.asTuple();
  if (!items || !llvm::all_of(*items, std::mem_fn(&Value::isNumber)))
    return wrongKind(call.context, call[0], "a tuple of constant numbers");
  DType dtype = KILN_TRY(toDType(call.context, call[1]));
  int64_t length = std::ssize(*items);
  if (!llvm::isPowerOf2_64(length))
    return call.context.error(call[0].text, Diag::TableLength,
                              {length, std::bit_ceil(items->size())});
  KILN_TRY(call.context.checkShape(call.text, length));
  KILN_TRY(call.context.spend(call.text, length));

  ir::TileBuilder &builder = call.builder();
  mlir::Type element = builder.type(dtype);
  llvm::SmallVector<mlir::Attribute> values;
  for (const Value &item : *items) {
    KILN_TRY(checkAdopts(call.context, {item, call[0].text}, dtype));
    llvm::APInt bits = castConstant(item, dtype);
    if (support::isFloat(dtype))
      values.push_back(builder.getFloatAttr(element, support::floatOf(bits.getZExtValue(), dtype)));
    else
      values.push_back(builder.getIntegerAttr(element, bits));
  }
  return mlir::Value(ir::TableOp::create(builder, ir::TileType::get(length, element),
                                         builder.getArrayAttr(values)));
}

llvm::Expected<Value> reshape(const BuiltinCall &call) {
  mlir::Value tile = KILN_TRY(toTyped(call.context, call[0]));
  Shape shape = KILN_TRY(toShape(call.context, call[1]));
  int64_t before = ir::elementCount(tile.getType()), after = llvm::product_of(shape);
  if (before != after)
    return call.context.error(call[1].text, Diag::ReshapeSize,
                              {describe(tile), before, spell(shape), after});
  return call.builder().reshape(tile, shape);
}

llvm::Expected<Value> transpose(const BuiltinCall &call) {
  mlir::Value tile = KILN_TRY(toTile(call.context, call[0]));
  Shape order(llvm::reverse(llvm::seq<int64_t>(shapeOf(tile).size())));
  if (!call[1].value.isNone())
    order = KILN_TRY(toAxes(call.context, call[1], tile));
  if (order.size() != shapeOf(tile).size())
    return call.context.error(call[1].text, Diag::TransposeOrder, {spell(order), describe(tile)});
  Shape shape;
  for (int64_t axis : order)
    shape.push_back(shapeOf(tile)[axis]);
  return call.builder().createOrFold<ir::TransposeOp>(
      ir::TileType::get(shape, ir::elementOf(tile.getType())), tile, order);
}

llvm::Expected<Value> broadcast(const BuiltinCall &call) {
  mlir::Value tile = KILN_TRY(toTyped(call.context, call[0]));
  Shape shape = KILN_TRY(toShape(call.context, call[1]));
  auto stretches = [](int64_t from, int64_t to) { return from == to || from == 1; };
  if (!shapeOf(tile).empty() && !std::ranges::equal(shapeOf(tile), shape, stretches))
    return call.context.error(call[1].text, Diag::BroadcastShape, {describe(tile), spell(shape)});
  return call.builder().broadcast(tile, shape);
}

/// Puts a new axis of two before `axis`, selects along it, and merges the two axes.
llvm::Expected<Value> concat(const BuiltinCall &call) {
  mlir::Value first = KILN_TRY(toTile(call.context, call[0]));
  KILN_TRY(toTile(call.context, call[1]));
  mlir::Value second = KILN_TRY(toTyped(call.context, call[1], dtypeOf(first), call.name));
  if (shapeOf(first) != shapeOf(second))
    return call.context.error(call.text, Diag::ConcatShapes,
                              {spell(shapeOf(first)), spell(shapeOf(second))});
  int64_t axis = KILN_TRY(toAxis(call.context, call[2], first));
  Shape joined(shapeOf(first));
  joined[axis] *= 2;
  KILN_TRY(call.context.checkShape(call.text, joined));

  Shape half(shapeOf(first));
  half.insert(half.begin() + axis, 1);
  Shape both = half, selector(half.size(), 1);
  both[axis] = selector[axis] = 2;
  ir::TileBuilder &builder = call.builder();
  mlir::Value isFirst = builder.compare(ir::Predicate::Eq, builder.iota(selector, DType::I32), 0);
  isFirst = builder.broadcast(isFirst, both);
  first = builder.broadcast(builder.reshape(first, half), both);
  second = builder.broadcast(builder.reshape(second, half), both);
  return builder.reshape(builder.select(isFirst, first, second), joined);
}

llvm::Expected<Value> take(const BuiltinCall &call) {
  mlir::Value tile = KILN_TRY(toTile(call.context, call[0]));
  mlir::Value index = KILN_TRY(toIndex(call.context, call[1]));
  int64_t axis = KILN_TRY(toAxis(call.context, call[2], tile));
  Shape source(shapeOf(tile)), result(shapeOf(index));
  if (result.empty())
    result.assign(source.size(), 1);

  // The other axes broadcast.
  bool agree = source.size() == result.size();
  for (size_t i = 0; agree && i < source.size(); ++i) {
    if (std::cmp_equal(i, axis))
      continue;
    agree = source[i] == result[i] || source[i] == 1 || result[i] == 1;
    source[i] = result[i] = std::max(source[i], result[i]);
  }
  if (!agree)
    return call.context.error(call[1].text, Diag::TakeShapes,
                              {spell(shapeOf(index)), spell(shapeOf(tile)), axis});
  KILN_TRY(call.context.checkShape(call.text, source));
  KILN_TRY(call.context.checkShape(call.text, result));

  ir::TileBuilder &builder = call.builder();
  tile = builder.broadcast(tile, source);
  index = builder.broadcast(index, result);
  return mlir::Value(ir::TakeOp::create(
      builder, ir::TileType::get(result, ir::elementOf(tile.getType())), tile, index, axis));
}

llvm::Expected<Value> dot(const BuiltinCall &call) {
  return multiplyMatrices(call.context, call.name, call[0], call[1],
                          call[2].value.isNone() ? nullptr : &call[2]);
}

constexpr Builtin kBuiltins[] = {
    {"arange", "n", arange},
    {"full", "shape value dtype", full},
    {"zeros", "shape dtype", zeros},
    {"tile", "values dtype", table},
    {"reshape", "t shape", reshape},
    {"transpose", "t order?", transpose},
    {"broadcast", "t shape", broadcast},
    {"concat", "a b axis?", concat},
    {"take", "t index axis?", take},
    {"dot", "a b acc?", dot},
};

} // namespace

llvm::ArrayRef<Builtin> tileBuiltins() { return kBuiltins; }

} // namespace kiln::frontend
