// Folds integer arithmetic and operations that change nothing. Floats are left as written: no
// identity is assumed of them, and casts are never merged, since each one rounds.

#include "dialect/Folders.h"

#include "dialect/Ops.h"

using namespace mlir;

namespace kiln::ir {

APInt evaluate(BinaryKind kind, const APInt &a, const APInt &b, bool isSigned) {
  const unsigned width = a.getBitWidth();
  const auto count = static_cast<unsigned>(b.getLimitedValue(width));
  const auto quotient = [&] {
    return isSigned ? llvm::APIntOps::RoundingSDiv(a, b, APInt::Rounding::DOWN) : a.udiv(b);
  };
  switch (kind) {
  case BinaryKind::Add:
    return a + b;
  case BinaryKind::Sub:
    return a - b;
  case BinaryKind::Mul:
    return a * b;
  case BinaryKind::Min:
    return isSigned ? llvm::APIntOps::smin(a, b) : llvm::APIntOps::umin(a, b);
  case BinaryKind::Max:
    return isSigned ? llvm::APIntOps::smax(a, b) : llvm::APIntOps::umax(a, b);
  case BinaryKind::And:
    return a & b;
  case BinaryKind::Or:
    return a | b;
  case BinaryKind::Xor:
    return a ^ b;
  case BinaryKind::FloorDiv:
    return b.isZero() ? b : quotient();
  case BinaryKind::Mod:
    return b.isZero() ? b : a - quotient() * b;
  case BinaryKind::Shl:
    return a.shl(count);
  case BinaryKind::Shr:
    return isSigned ? a.ashr(count) : a.lshr(count);
  case BinaryKind::MulHi:
    return isSigned ? llvm::APIntOps::mulhs(a, b) : llvm::APIntOps::mulhu(a, b);
  default:
    llvm_unreachable("not an integer operation");
  }
}

bool evaluate(Predicate predicate, const APInt &a, const APInt &b, bool isSigned) {
  const bool isEqual = a == b, isLess = isSigned ? a.slt(b) : a.ult(b);
  switch (predicate) {
  case Predicate::Eq:
    return isEqual;
  case Predicate::Ne:
    return !isEqual;
  case Predicate::Lt:
    return isLess;
  case Predicate::Le:
    return isLess || isEqual;
  case Predicate::Gt:
    return !isLess && !isEqual;
  case Predicate::Ge:
    return !isLess;
  }
  llvm_unreachable("not a predicate");
}

namespace {

/// Folds `other KIND constant` where the constant is the identity, or decides the result.
Value foldAgainstConstant(BinaryKind kind, Value other, Value constant) {
  const std::optional<int64_t> value = constantOf(constant);
  if (!value)
    return {};
  const bool isZero = *value == 0;
  const bool isAllOnes = *value == (dtypeOf(constant.getType()) == DType::Bool ? 1 : -1);
  switch (kind) {
  case BinaryKind::Add:
  case BinaryKind::Sub:
  case BinaryKind::Xor:
  case BinaryKind::Shl:
  case BinaryKind::Shr:
    return isZero ? other : Value();
  case BinaryKind::Mul:
  case BinaryKind::FloorDiv:
    return isZero ? constant : *value == 1 ? other : Value();
  case BinaryKind::And:
    return isZero ? constant : isAllOnes ? other : Value();
  case BinaryKind::Or:
    return isZero ? other : isAllOnes ? constant : Value();
  default:
    return {};
  }
}

bool commutes(BinaryKind kind) {
  return llvm::is_contained(
      {BinaryKind::Add, BinaryKind::Mul, BinaryKind::And, BinaryKind::Or, BinaryKind::Xor}, kind);
}

/// Folds an op whose result has the type of its only operand.
OpFoldResult foldIfSameType(Operation *op) {
  const Value input = op->getOperand(0);
  return input.getType() == op->getResult(0).getType() ? input : OpFoldResult();
}

/// Folds an op that, applied twice, does no more than it can in one step.
template <typename Op>
OpFoldResult foldRepeated(Op op) {
  auto inner = op.getInput().template getDefiningOp<Op>();
  if (!inner)
    return foldIfSameType(op);
  if (inner.getInput().getType() == op.getType())
    return inner.getInput();
  op.getInputMutable().assign(inner.getInput());
  return op.getResult();
}

/// Folds a cast or a bitcast that reads an integer constant as another integer type.
OpFoldResult foldIntegerConversion(Operation *op, Attribute input) {
  const auto constant = dyn_cast_if_present<IntegerAttr>(input);
  const Type type = op->getResult(0).getType();
  if (!constant || !isa<IntegerType>(type))
    return foldIfSameType(op);
  const APInt value = constant.getValue();
  const unsigned width = type.getIntOrFloatBitWidth();
  if (width == 1)
    return BoolAttr::get(op->getContext(), !value.isZero());
  return IntegerAttr::get(type, isSigned(dtypeOf(constant.getType())) ? value.sextOrTrunc(width)
                                                                      : value.zextOrTrunc(width));
}

/// Looks through a bitcast between integers, which keeps every bit.
Value beforeSignChange(Value value) {
  auto bitcast = value.getDefiningOp<BitcastOp>();
  const bool keepsBits = bitcast && isInteger(dtypeOf(value.getType())) &&
                         isInteger(dtypeOf(bitcast.getInput().getType()));
  return keepsBits ? bitcast.getInput() : value;
}

} // namespace

Value uniformScalarOf(Value value) {
  if (auto splat = value.getDefiningOp<SplatOp>())
    return splat.getInput();
  return isa<TileType>(value.getType()) ? Value() : value;
}

bool isZero(Value value) {
  const Value scalar = uniformScalarOf(value);
  auto constant = scalar ? scalar.getDefiningOp<ConstantOp>() : nullptr;
  if (auto number = constant ? dyn_cast<FloatAttr>(constant.getValue()) : nullptr)
    return number.getValue().isPosZero();
  return constantOf(value) == 0;
}

std::optional<int64_t> constantOf(Value value) {
  const Value scalar = uniformScalarOf(value);
  auto op = scalar ? scalar.getDefiningOp<ConstantOp>() : ConstantOp();
  const auto constant = op ? dyn_cast<IntegerAttr>(op.getValue()) : IntegerAttr();
  if (!constant)
    return std::nullopt;
  const APInt bits = constant.getValue();
  return isSigned(dtypeOf(constant.getType())) ? bits.getSExtValue()
                                               : static_cast<int64_t>(bits.getZExtValue());
}

BinaryOp definedAs(BinaryKind kind, Value value) {
  auto op = value.getDefiningOp<BinaryOp>();
  return op && op.getKind() == kind ? op : BinaryOp();
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult UnaryOp::fold(FoldAdaptor adaptor) {
  const auto input = dyn_cast_if_present<IntegerAttr>(adaptor.getInput());
  if (input && getKind() == UnaryKind::Not)
    return IntegerAttr::get(getType(), ~input.getValue());
  if (input && getKind() == UnaryKind::Neg)
    return IntegerAttr::get(getType(), -input.getValue());
  return {};
}

OpFoldResult BinaryOp::fold(FoldAdaptor adaptor) {
  const auto lhs = dyn_cast_if_present<IntegerAttr>(adaptor.getLhs());
  const auto rhs = dyn_cast_if_present<IntegerAttr>(adaptor.getRhs());
  if (lhs && rhs)
    return IntegerAttr::get(getType(), evaluate(getKind(), lhs.getValue(), rhs.getValue(),
                                                isSigned(dtypeOf(getType()))));
  if (getLhs() == getRhs() && (getKind() == BinaryKind::And || getKind() == BinaryKind::Or))
    return getLhs();
  if (Value folded = foldAgainstConstant(getKind(), getLhs(), getRhs()))
    return folded;
  return commutes(getKind()) ? foldAgainstConstant(getKind(), getRhs(), getLhs()) : Value();
}

OpFoldResult CompareOp::fold(FoldAdaptor adaptor) {
  const auto lhs = dyn_cast_if_present<IntegerAttr>(adaptor.getLhs());
  const auto rhs = dyn_cast_if_present<IntegerAttr>(adaptor.getRhs());
  if (!lhs || !rhs)
    return {};
  return BoolAttr::get(getContext(), evaluate(getPredicate(), lhs.getValue(), rhs.getValue(),
                                              isSigned(dtypeOf(lhs.getType()))));
}

OpFoldResult SelectOp::fold(FoldAdaptor) {
  if (const std::optional<int64_t> condition = constantOf(getCondition()))
    return *condition ? getIfTrue() : getIfFalse();
  return getIfTrue() == getIfFalse() ? getIfTrue() : OpFoldResult();
}

OpFoldResult CastOp::fold(FoldAdaptor adaptor) {
  return foldIntegerConversion(*this, adaptor.getInput());
}

OpFoldResult BitcastOp::fold(FoldAdaptor adaptor) {
  // Even to its own type, a float's bitcast changes the pattern of a NaN.
  if (isFloat(dtypeOf(getInput().getType())))
    return {};
  return foldIntegerConversion(*this, adaptor.getInput());
}

OpFoldResult ToScalarOp::fold(FoldAdaptor) { return uniformScalarOf(getInput()); }

OpFoldResult ReshapeOp::fold(FoldAdaptor) { return foldRepeated(*this); }

OpFoldResult BroadcastOp::fold(FoldAdaptor) { return foldRepeated(*this); }

OpFoldResult ConvertLayoutOp::fold(FoldAdaptor) { return foldRepeated(*this); }

OpFoldResult SliceOp::fold(FoldAdaptor) { return foldIfSameType(*this); }

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  return llvm::is_sorted(getOrder()) ? foldIfSameType(*this) : OpFoldResult();
}

OpFoldResult PackOp::fold(FoldAdaptor) {
  // Elements that are all the parts of some words, in order, stand for those words.
  const auto parts = llvm::map_to_vector(getElements(), beforeSignChange);
  SmallVector<Value> words;
  for (ArrayRef<Value> rest = parts; !rest.empty();) {
    auto unpack = rest[0].getDefiningOp<UnpackOp>();
    if (!unpack || !llvm::equal(unpack.getElements(), rest.take_front(unpack.getNumResults())) ||
        (!words.empty() && words[0].getType() != unpack.getWord().getType()))
      return foldIfSameType(*this);
    words.push_back(unpack.getWord());
    rest = rest.drop_front(unpack.getNumResults());
  }
  if (words.size() == 1)
    return words[0];
  getElementsMutable().assign(words);
  return getResult();
}

LogicalResult UnpackOp::fold(FoldAdaptor, SmallVectorImpl<OpFoldResult> &results) {
  auto pack = getWord().getDefiningOp<PackOp>();
  if (pack && llvm::equal(pack.getOperandTypes(), getResultTypes()))
    llvm::append_range(results, pack.getElements());
  else if (getResult(0).getType() == getWord().getType())
    results.push_back(getWord());
  return success(!results.empty());
}

} // namespace kiln::ir
