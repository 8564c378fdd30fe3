// Expressions that may leave an operand unevaluated: `a if c else b`, `and`, `or`, `a < b < c`.

#include "kernels_dsl/frontend/check/Branch.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"

namespace kiln::frontend {
namespace {

using Alternative = llvm::function_ref<llvm::Expected<Value>()>;

llvm::Expected<Value> choose(Context &context, llvm::StringRef place, const Value &condition,
                             Alternative ifTrue, Alternative ifFalse) {
  if (const bool *known = condition.as<bool>())
    return *known ? ifTrue() : ifFalse();

  Scope &scope = context.scope();
  Slot result = scope.add(Scope::Role::Result);
  auto keep = [&](Alternative alternative) -> llvm::Error {
    Value value = KILN_TRY(alternative());
    scope.set(result, std::move(value));
    return llvm::Error::success();
  };
  KILN_TRY(branch(
      context, place, condition, [&] { return keep(ifTrue); }, [&] { return keep(ifFalse); }));

  Binding binding = scope[result];
  scope.set(result, {});
  if (binding.fault)
    return context.error(place, Diag::AlternativesDiffer,
                         {describe(binding.fault->first), describe(binding.fault->second)});
  return std::move(binding.value);
}

llvm::Expected<Value> evaluateValue(Context &context, const ast::Expr &expr) {
  return KILN_TRY(evaluateOperand(context, expr)).value;
}

} // namespace

llvm::Expected<Value> evaluate(Context &context, const ast::Conditional &node,
                               llvm::StringRef text) {
  Value condition = KILN_TRY(evaluateCondition(context, *node.condition));
  return choose(
      context, text, condition, [&] { return evaluateValue(context, *node.ifTrue); },
      [&] { return evaluateValue(context, *node.ifFalse); });
}

llvm::Expected<Value> evaluateLogical(Context &context, const ast::Chain &node) {
  Value result = KILN_TRY(evaluateCondition(context, *node.first));
  for (const ast::Link &link : node.links) {
    bool isOr = link.op == ast::Operator::Or;
    auto decided = [&] { return Value(isOr); };
    auto next = [&] { return evaluateCondition(context, *link.operand); };
    result = KILN_TRY(isOr ? choose(context, link.symbol, result, decided, next)
                           : choose(context, link.symbol, result, next, decided));
  }
  return result;
}

llvm::Expected<Value> evaluateComparisons(Context &context, const ast::Chain &node,
                                          llvm::StringRef text) {
  // Each step gives its outcome, and its right operand for the next step to start from.
  Operand left = KILN_TRY(evaluateOperand(context, *node.first));
  const ast::Expr *leftSyntax = node.first.get();
  Value holds = true;
  for (const ast::Link &link : node.links) {
    Scope &scope = context.scope();
    Slot outcome = scope.add(Scope::Role::Flag), right = scope.add(Scope::Role::Copy);
    scope.set(outcome, Value(false));
    auto step = [&]() -> llvm::Error {
      Operand next = KILN_TRY(evaluateOperand(context, *link.operand));
      Value result = KILN_TRY(compare(context, *leftSyntax, link, left, next));
      if (result.typed() && !shapeOf(result.typed()).empty())
        return context.error(text, Diag::ChainedTiles, {excerpt(text)});
      scope.set(outcome, std::move(result));
      scope.set(right, std::move(next.value));
      return llvm::Error::success();
    };
    KILN_TRY(branch(context, link.symbol, holds, step, doNothing));
    holds = scope[outcome].value;
    left = {scope[right].value, link.operand->text};
    leftSyntax = link.operand.get();
    scope.set(outcome, {});
    scope.set(right, {});
  }
  return holds;
}

} // namespace kiln::frontend
