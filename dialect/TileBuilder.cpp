#include "dialect/TileBuilder.h"

using namespace mlir;

namespace kiln::ir {

Value TileBuilder::constant(Type type, int64_t value) {
  const Type element = elementOf(type);
  const APInt bits(64, value, /*isSigned=*/true);
  if (auto floatType = dyn_cast<FloatType>(element)) {
    APFloat number(floatType.getFloatSemantics());
    number.convertFromAPInt(bits, /*IsSigned=*/true, APFloat::rmNearestTiesToEven);
    return constant(type, number);
  }
  const auto attribute = IntegerAttr::get(element, bits.trunc(element.getIntOrFloatBitWidth()));
  return splatLike(ConstantOp::create(*this, attribute), type);
}

Value TileBuilder::constant(Type type, const APFloat &value) {
  return splatLike(ConstantOp::create(*this, FloatAttr::get(elementOf(type), value)), type);
}

Value TileBuilder::splatLike(Value scalar, Type like) {
  if (!isa<TileType>(like))
    return scalar;
  return SplatOp::create(*this, withElement(like, scalar.getType()), scalar);
}

Value TileBuilder::iota(ArrayRef<int64_t> shape, DType dtype) {
  return IotaOp::create(*this, TileType::get(shape, type(dtype)));
}

Value TileBuilder::broadcast(Value value, ArrayRef<int64_t> shape) {
  if (shapeOf(value.getType()) == shape)
    return value;
  const auto result = TileType::get(shape, elementOf(value.getType()));
  if (const Value scalar = uniformScalarOf(value))
    return splatLike(scalar, result);
  return createOrFold<BroadcastOp>(result, value);
}

Value TileBuilder::reshape(Value value, ArrayRef<int64_t> shape) {
  if (const Value scalar = uniformScalarOf(value))
    return broadcast(scalar, shape);
  const Type element = elementOf(value.getType());
  if (shape.empty())
    return createOrFold<ToScalarOp>(element, value);
  return createOrFold<ReshapeOp>(TileType::get(shape, element), value);
}

Value TileBuilder::unary(UnaryKind kind, Value input) { return createOrFold<UnaryOp>(kind, input); }

Value TileBuilder::binary(BinaryKind kind, Value lhs, Value rhs) {
  return createOrFold<BinaryOp>(kind, lhs, rhs);
}

Value TileBuilder::compare(Predicate predicate, Value lhs, Value rhs) {
  return createOrFold<CompareOp>(predicate, lhs, rhs);
}

Value TileBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  return createOrFold<SelectOp>(condition, ifTrue, ifFalse);
}

Value TileBuilder::cast(Value input, DType dtype) {
  return createOrFold<CastOp>(withElement(input.getType(), type(dtype)), input);
}

Value TileBuilder::bitcast(Value input, DType dtype) {
  return createOrFold<BitcastOp>(withElement(input.getType(), type(dtype)), input);
}

Value TileBuilder::like(Operation *op, ValueRange operands) {
  const Type type = withElement(operands[0].getType(), elementOf(op->getResult(0).getType()));
  Operation *copy = Operation::create(getLoc(), op->getName(), type, operands,
                                      op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
                                      /*successors=*/{}, /*numRegions=*/0);
  // A listener hears only of an operation that stays.
  getInsertionBlock()->getOperations().insert(getInsertionPoint(), copy);
  if (SmallVector<Value, 1> folded; succeeded(tryFold(copy, folded)) && !folded.empty()) {
    copy->erase();
    return folded[0];
  }
  if (Listener *observer = getListener())
    observer->notifyOperationInserted(copy, /*previous=*/{});
  return copy->getResult(0);
}

Value TileBuilder::reduce(BinaryKind kind, Value input, ArrayRef<int64_t> axes) {
  const Type element = elementOf(input.getType());
  SmallVector<int64_t> shape(shapeOf(input.getType()));
  for (int64_t axis : axes)
    shape[axis] = 1;
  const bool rounds = isa<FloatType>(element) && kind != BinaryKind::Min && kind != BinaryKind::Max;
  auto op = ReduceOp::create(*this, TypeRange(TileType::get(shape, element)), ValueRange(input),
                             axes, /*any_order=*/!rounds);

  const InsertionGuard guard(*this);
  Block *combiner = createBlock(&op.getCombiner(), {}, {element, element}, {getLoc(), getLoc()});
  YieldOp::create(*this, binary(kind, combiner->getArgument(0), combiner->getArgument(1)));
  return op.getResult(0);
}

} // namespace kiln::ir
