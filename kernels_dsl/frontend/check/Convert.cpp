#include "kernels_dsl/frontend/check/Convert.h"

#include "dialect/Kinds.h"
#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "support/Casts.h"

namespace kiln::frontend {
namespace {

using support::DType;

struct DomainRule {
  llvm::StringLiteral description;
  bool (*contains)(DType);
  DType usual; ///< The type to suggest.
};

DomainRule ruleOf(Domain domain) {
  switch (domain) {
  case Domain::Any:
    return {"any type", [](DType) { return true; }, DType::F32};
  case Domain::Arithmetic:
    return {"arithmetic types", ir::kArithmetic.contains, DType::F32};
  case Domain::Numbers:
    return {"numbers", ir::kNumbers.contains, DType::I32};
  case Domain::Bits:
    return {"integers or bool", ir::kBits.contains, DType::I32};
  case Domain::Integers:
    return {"integers", ir::kIntegers.contains, DType::I32};
  case Domain::Floats:
    return {"f32 or f64", ir::kFloats.contains, DType::F32};
  case Domain::Single:
    return {"f32", ir::kSingle.contains, DType::F32};
  case Domain::Bool:
    return {"bool", [](DType t) { return t == DType::Bool; }, DType::Bool};
  }
  llvm_unreachable("not a domain");
}

std::string spellCast(DType dtype, const Operand &operand) {
  return spell(dtype) + "(" + excerpt(operand.text) + ")";
}

/// Suggests the cast that loses least, or for a shift that of its count.
llvm::Error mismatch(Context &context, llvm::StringRef user, const Operand &a, const Operand &b) {
  DType first = dtypeOf(a.value.typed()), second = dtypeOf(b.value.typed());
  auto breadth = [](DType dtype) {
    return std::pair(support::isFloat(dtype), support::bitWidth(dtype));
  };
  return context.error(user, Diag::TypeMismatch,
                       {excerpt(a.text), first, excerpt(b.text), second,
                        breadth(first) < breadth(second) && user != "<<" && user != ">>"
                            ? spellCast(second, a)
                            : spellCast(first, b)});
}

template <typename T>
llvm::Expected<T> take(Context &context, const Operand &operand, llvm::StringRef wanted) {
  if (const T *content = operand.value.as<T>())
    return *content;
  return wrongKind(context, operand, wanted);
}

} // namespace

llvm::Error checkHasResult(Context &context, const Operand &operand) {
  if (const None *none = operand.value.as<None>(); none && !none->resultOf.empty())
    return context.error(operand.text, Diag::NoResult, {excerpt(operand.text), none->resultOf});
  if (const Values *items = operand.value.asTuple())
    for (const Value &item : *items)
      if (!item.typed())
        KILN_TRY(checkHasResult(context, {item, operand.text}));
  return llvm::Error::success();
}

llvm::Error wrongKind(Context &context, const Operand &operand, llvm::StringRef wanted) {
  KILN_TRY(checkHasResult(context, operand));
  std::string text = excerpt(operand.text);
  if (const auto *pending = operand.value.as<Pending>())
    return context.error(operand.text, Diag::ValueNotKnown, {pending->name});
  if (const auto *absent = operand.value.as<Absent>())
    return context.error(operand.text, Diag::AbsentUse, {absent->name, text});
  if (const Group *group = operand.value.asGroup(); group && group->tensor)
    return context.error(operand.text, Diag::PlaceAsValue, {text});
  return context.error(operand.text, Diag::WrongKind, {text, describe(operand.value), wanted});
}

llvm::Expected<int64_t> toInteger(Context &context, const Operand &operand) {
  if (operand.value.typed())
    return context.error(operand.text, Diag::NotConstant,
                         {excerpt(operand.text), describe(operand.value)});
  llvm::APInt integer = KILN_TRY(take<llvm::APInt>(context, operand, "a constant integer"));
  KILN_TRY(checkAdopts(context, operand, DType::I64));
  return integer.getSExtValue();
}

llvm::Expected<int64_t> toExtent(Context &context, const Operand &operand) {
  llvm::APInt size = KILN_TRY(take<llvm::APInt>(context, operand, "an integer"));
  if (size.uge(support::kExtentLimit))
    return context.error(operand.text, Diag::ExtentRange,
                         {excerpt(operand.text), spell(operand.value)});
  return size.getSExtValue();
}

llvm::Expected<bool> toTruth(Context &context, const Operand &operand) {
  return take<bool>(context, operand, "a constant bool");
}

llvm::Expected<DType> toDType(Context &context, const Operand &operand) {
  return take<DType>(context, operand, "a type, such as f32");
}

llvm::Expected<llvm::StringRef> toText(Context &context, const Operand &operand) {
  return take<llvm::StringRef>(context, operand, "a string");
}

llvm::Expected<Shape> toIntegers(Context &context, const Operand &operand) {
  const Values *tuple = operand.value.asTuple();
  Shape integers;
  for (const Value &item : tuple ? llvm::ArrayRef(*tuple) : llvm::ArrayRef(operand.value)) {
    if (tuple && !item.as<llvm::APInt>())
      return wrongKind(context, operand, "constant integers");
    integers.push_back(KILN_TRY(toInteger(context, {item, operand.text})));
  }
  return integers;
}

llvm::Expected<Shape> toShape(Context &context, const Operand &operand) {
  Shape shape = KILN_TRY(toIntegers(context, operand));
  KILN_TRY(context.checkShape(operand.text, shape));
  return shape;
}

llvm::Expected<Shape> toAxes(Context &context, const Operand &operand, mlir::Value tile) {
  int64_t rank = std::ssize(shapeOf(tile));
  Shape axes;
  for (int64_t given : KILN_TRY(toIntegers(context, operand))) {
    if (given < -rank || given >= rank)
      return context.error(operand.text, Diag::NoSuchAxis, {describe(tile), given});
    int64_t axis = given < 0 ? given + rank : given;
    if (llvm::is_contained(axes, axis))
      return context.error(operand.text, Diag::RepeatedAxis, {excerpt(operand.text), axis});
    axes.push_back(axis);
  }
  return axes;
}

llvm::Expected<int64_t> toAxis(Context &context, const Operand &operand, mlir::Value tile) {
  if (operand.value.isNone()) {
    if (shapeOf(tile).size() > 1)
      return context.error(operand.text, Diag::WhichAxis, {describe(tile)});
    return 0;
  }
  KILN_TRY(toInteger(context, operand));
  return KILN_TRY(toAxes(context, operand, tile)).front();
}

llvm::Error checkAdopts(Context &context, const Operand &number, DType dtype) {
  if (!number.value.isNumber())
    return wrongKind(context, number, "a number");
  if (adopts(number.value, dtype))
    return llvm::Error::success();
  return context.error(number.text,
                       number.value.as<double>() ? Diag::FloatAsInteger : Diag::DoesNotFit,
                       {spell(number.value), dtype});
}

mlir::Value emitConstant(Context &context, const Value &number, DType dtype) {
  llvm::APInt bits = castConstant(number, dtype);
  ir::TileBuilder &builder = *context.builder;
  if (support::isFloat(dtype))
    return builder.constant(builder.type(dtype), llvm::APFloat(support::semanticsOf(dtype), bits));
  return builder.constant(dtype, bits.getSExtValue());
}

llvm::Expected<mlir::Value> toTyped(Context &context, const Operand &operand) {
  if (mlir::Value typed = operand.value.typed())
    return typed;
  return toTyped(context, operand, defaultTypeOf(operand.value), {});
}

llvm::Expected<mlir::Value> toTyped(Context &context, const Operand &operand, DType dtype,
                                    llvm::StringRef user) {
  if (mlir::Value typed = operand.value.typed()) {
    if (dtypeOf(typed) == dtype)
      return typed;
    return context.error(operand.text, Diag::WrongType,
                         {excerpt(operand.text), dtypeOf(typed), user, dtype});
  }
  KILN_TRY(checkAdopts(context, operand, dtype));
  KILN_TRY(context.needRunTime(operand.text));
  return emitConstant(context, operand.value, dtype);
}

llvm::Expected<mlir::Value> toTile(Context &context, const Operand &operand) {
  mlir::Value typed = operand.value.typed();
  if (!typed || shapeOf(typed).empty())
    return wrongKind(context, operand, "a tile");
  return typed;
}

llvm::Expected<mlir::Value> toIndex(Context &context, const Operand &operand) {
  mlir::Value typed = operand.value.typed();
  if (typed ? !support::isInteger(dtypeOf(typed)) : !operand.value.as<llvm::APInt>())
    return wrongKind(context, operand, "an integer");
  return typed ? context.builder->cast(typed, DType::I64) : toTyped(context, operand);
}

llvm::Expected<mlir::Value> toScalarIndex(Context &context, const Operand &operand) {
  if (operand.value.typed() && !shapeOf(operand.value.typed()).empty())
    return wrongKind(context, operand, "a scalar integer");
  return toIndex(context, operand);
}

llvm::Expected<Value> toCondition(Context &context, const Operand &operand) {
  mlir::Value typed = operand.value.typed();
  if (typed && !shapeOf(typed).empty())
    return context.error(operand.text, Diag::TileCondition,
                         {excerpt(operand.text), describe(operand.value)});
  if (typed ? dtypeOf(typed) == DType::Bool : operand.value.as<bool>() != nullptr)
    return operand.value;
  if (typed || operand.value.isNumber())
    return context.error(operand.text, Diag::NumberCondition,
                         {excerpt(operand.text), describe(operand.value)});
  return wrongKind(context, operand, "a bool");
}

llvm::Error checkDomain(Context &context, llvm::StringRef user, const Operand &operand, DType dtype,
                        Domain domain) {
  const DomainRule rule = ruleOf(domain);
  if (rule.contains(dtype))
    return llvm::Error::success();
  if (support::isStorage(dtype) && rule.contains(DType::F32))
    return context.error(operand.text, Diag::StorageArithmetic, {excerpt(operand.text), dtype});
  return context.error(
      operand.text, Diag::WrongDomain,
      {excerpt(operand.text), dtype, user, rule.description,
       spellCast(rule.usual, operand) + (user == "/" ? ", or '//' to divide integers" : "")});
}

DType commonTypeOf(llvm::ArrayRef<Operand> numbers, Domain domain) {
  if (domain == Domain::Floats || domain == Domain::Single)
    return DType::F32;
  for (DType widest : {DType::F32, DType::I64})
    for (const Operand &number : numbers)
      if (defaultTypeOf(number.value) == widest)
        return widest;
  return DType::Bool;
}

llvm::Expected<llvm::SmallVector<mlir::Value, 3>>
toAlike(Context &context, llvm::StringRef user, llvm::ArrayRef<Operand> operands, Domain domain) {
  const Operand *model = nullptr;
  for (const Operand &operand : operands) {
    if (operand.value.isNumber())
      continue;
    DType dtype = dtypeOf(KILN_TRY(toTyped(context, operand)));
    KILN_TRY(checkDomain(context, user, operand, dtype, domain));
    if (!model)
      model = &operand;
    else if (dtype != dtypeOf(model->value.typed()))
      return mismatch(context, user, *model, operand);
  }
  DType dtype = model ? dtypeOf(model->value.typed()) : commonTypeOf(operands, domain);
  KILN_TRY(checkDomain(context, user, operands.front(), dtype, domain));

  llvm::SmallVector<mlir::Value, 3> values;
  for (const Operand &operand : operands)
    values.push_back(KILN_TRY(toTyped(context, operand, dtype, user)));
  KILN_TRY(broadcastTogether(context, user, values));
  return values;
}

llvm::Expected<Shape> broadcastTogether(Context &context, llvm::StringRef place,
                                        llvm::MutableArrayRef<mlir::Value> values) {
  Shape common;
  for (mlir::Value value : values) {
    llvm::ArrayRef<int64_t> shape = value ? shapeOf(value) : llvm::ArrayRef<int64_t>();
    if (common.empty())
      common.assign(shape);
    if (!shape.empty() && shape.size() != common.size())
      return context.error(place, Diag::RankMismatch, {spell(common), spell(shape)});
    for (auto [size, other] : llvm::zip(common, shape))
      if (size != other && size != 1 && other != 1)
        return context.error(place, Diag::ShapeMismatch,
                             {spell(common), spell(shape), size, other});
    for (auto [size, other] : llvm::zip(common, shape))
      size = std::max(size, other);
  }
  KILN_TRY(context.checkShape(place, common));
  for (mlir::Value &value : values)
    if (value)
      value = context.builder->broadcast(value, common);
  return common;
}

} // namespace kiln::frontend
