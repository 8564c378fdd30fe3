#include "kernels_dsl/frontend/check/Expression.h"

#include "kernels_dsl/frontend/check/Convert.h"

#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

llvm::Expected<Value> evaluate(Context &, const ast::Literal &node, llvm::StringRef) {
  if (const auto *integer = std::get_if<llvm::APInt>(&node.value))
    return integer->zext(kIntegerWidth);
  if (const double *number = std::get_if<double>(&node.value))
    return *number;
  if (const bool *truth = std::get_if<bool>(&node.value))
    return *truth;
  if (const auto *text = std::get_if<std::string>(&node.value))
    return llvm::StringRef(*text);
  return Value();
}

llvm::Expected<Value> evaluate(Context &context, const ast::Tuple &node, llvm::StringRef text) {
  Values items;
  items.reserve(node.items.size());
  for (const ast::ExprPtr &item : node.items)
    items.push_back(KILN_TRY(evaluateOperand(context, *item)).value);
  return makeTuple(context, text, std::move(items));
}

/// Tiles and tuples read their own slices, so this one indexes a tensor.
llvm::Expected<Value> evaluate(Context &context, const ast::Slice &, llvm::StringRef text) {
  return context.error(text, Diag::TensorSlice, {excerpt(text)});
}

} // namespace

llvm::Expected<Operand> evaluateOperand(Context &context, const ast::Expr &expr) {
  llvm::SaveAndRestore level(context.depth);
  KILN_TRY(context.descend(expr.text));
  Value value = KILN_TRY(
      std::visit([&](const auto &node) { return evaluate(context, node, expr.text); }, expr.node));
  // Whatever takes a tuple may walk all of it.
  context.spent += value.weight() - 1;
  return Operand{std::move(value), expr.text};
}

llvm::Expected<Value> evaluateCondition(Context &context, const ast::Expr &expr) {
  Operand operand = KILN_TRY(evaluateOperand(context, expr));
  return toCondition(context, operand);
}

llvm::Expected<Value> makeTuple(Context &context, llvm::StringRef place, Values items,
                                const ast::RecordDecl *record) {
  Value tuple = Value::group(std::move(items), nullptr, record);
  if (tuple.weight() - 1 > kMaxTupleItems || tuple.asGroup()->depth > kMaxNesting)
    return context.error(place, Diag::TupleTooLarge, {kMaxTupleItems, kMaxNesting});
  return tuple;
}

} // namespace kiln::frontend
