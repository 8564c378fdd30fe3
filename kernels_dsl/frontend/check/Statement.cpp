#include "kernels_dsl/frontend/check/Statement.h"

#include "kernels_dsl/frontend/check/Branch.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"

#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

llvm::Error assign(Context &context, const ast::Expr &target, const Operand &source) {
  if (const auto *name = target.as<ast::Name>()) {
    context.scope().assign(name->name, source.value);
    return context.spend(target.text);
  }
  const std::vector<ast::ExprPtr> &targets = target.as<ast::Tuple>()->items;
  const Values *items = source.value.asTuple();
  if (!items || items->size() != targets.size())
    return context.error(target.text, Diag::UnpackMismatch,
                         {excerpt(target.text), targets.size(), describe(source.value)});
  for (auto [inner, item] : llvm::zip(targets, *items))
    KILN_TRY(assign(context, *inner, {item, source.text}));
  return llvm::Error::success();
}

llvm::Error execute(Context &context, const ast::Assign &node, llvm::StringRef) {
  Operand source = KILN_TRY(evaluateOperand(context, *node.value));
  for (const ast::ExprPtr &target : node.targets)
    KILN_TRY(assign(context, *target, source));
  return llvm::Error::success();
}

llvm::Error execute(Context &context, const ast::Evaluate &node, llvm::StringRef) {
  return evaluateOperand(context, *node.value).takeError();
}

llvm::Error execute(Context &, const ast::Pass &, llvm::StringRef) { return doNothing(); }

llvm::Error execute(Context &context, const ast::Return &node, llvm::StringRef) {
  Operand result;
  if (node.value)
    result = KILN_TRY(evaluateOperand(context, *node.value));
  if (!context.frame->def && !result.value.isNone())
    return context.error(result.text, Diag::KernelReturnsValue, {excerpt(result.text)});
  leaveFunction(context.scope(), std::move(result.value));
  return llvm::Error::success();
}

llvm::Error executeBranches(Context &context, llvm::ArrayRef<ast::Branch> branches,
                            const ast::Block &otherwise) {
  while (!branches.empty()) {
    const ast::Branch &first = branches.consume_front();
    Value condition = KILN_TRY(evaluateCondition(context, *first.condition));
    if (!condition.isSame(false))
      return branch(
          context, first.condition->text, condition,
          [&] { return executeBlock(context, first.body); },
          [&] { return executeBranches(context, branches, otherwise); });
  }
  return executeBlock(context, otherwise);
}

llvm::Error execute(Context &context, const ast::If &node, llvm::StringRef) {
  return executeBranches(context, node.branches, node.otherwise);
}

llvm::Error execute(Context &context, const ast::Stmt &statement) {
  llvm::SaveAndRestore level(context.depth);
  KILN_TRY(context.descend(statement.text));
  return std::visit([&](const auto &node) { return execute(context, node, statement.text); },
                    statement.node);
}

} // namespace

llvm::Error executeBlock(Context &context, const ast::Block &block,
                         llvm::function_ref<void()> atEnd) {
  Scope &scope = context.scope();
  llvm::ArrayRef<ast::Stmt> rest = block;
  // Each run ends with a statement that may jump, so runs follow one another and do not nest.
  auto executeRun = [&]() -> llvm::Error {
    while (!rest.empty() && scope.known(Scope::kRunning) == true)
      KILN_TRY(execute(context, rest.consume_front()));
    if (atEnd && scope.known(Scope::kRunning) == true)
      std::exchange(atEnd, nullptr)();
    return llvm::Error::success();
  };
  KILN_TRY(executeRun());
  while ((!rest.empty() || atEnd) && scope.known(Scope::kRunning) != false)
    KILN_TRY(unlessJumped(context, rest.empty() ? block.back().text : rest.front().text,
                          Scope::kRunning, executeRun));
  return llvm::Error::success();
}

llvm::Error unlessJumped(Context &context, llvm::StringRef place, Slot flag,
                         llvm::function_ref<llvm::Error()> body) {
  Scope &scope = context.scope();
  auto knowing = [&](bool isRunning) {
    scope.set(flag, Value(isRunning));
    scope.set(Scope::kRunning, Value(isRunning));
    return isRunning ? body() : doNothing();
  };
  return branch(
      context, place, Value(scope[flag].value), [&] { return knowing(true); },
      [&] { return knowing(false); });
}

void leaveFunction(Scope &scope, Value result) {
  scope.set(Scope::kReturned, std::move(result));
  scope.set(Scope::kStaying, Value(false));
  scope.set(Scope::kRunning, Value(false));
}

} // namespace kiln::frontend
