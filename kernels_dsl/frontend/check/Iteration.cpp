#include "kernels_dsl/frontend/check/Iteration.h"

#include "kernels_dsl/frontend/check/Branch.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Statement.h"

#include "mlir/IR/Block.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

using NameSet = llvm::SetVector<llvm::StringRef>;

/// Collects the names that a block assigns, leaving out the branches that `decide` rules out.
struct AssignedNames {
  Context &context;
  llvm::function_ref<std::optional<bool>(const ast::Expr &)> decide;
  NameSet names = {};

  void add(const ast::Block &block) {
    context.spent += block.size();
    for (const ast::Stmt &statement : block) {
      if (const auto *assign = statement.as<ast::Assign>()) {
        for (const ast::ExprPtr &target : assign->targets)
          ast::forEachName(*target, ast::Names::All,
                           [&](llvm::StringRef name) { names.insert(name); });
      } else if (const auto *choice = statement.as<ast::If>()) {
        add(*choice);
      } else if (const auto *loop = statement.as<ast::While>()) {
        add(loop->body);
      } else if (const auto *counted = statement.as<ast::For>()) {
        names.insert(counted->variable);
        add(counted->body);
      }
    }
  }

  void add(const ast::If &choice) {
    for (const ast::Branch &branch : choice.branches) {
      std::optional<bool> isTaken = decide(*branch.condition);
      if (isTaken != false)
        add(branch.body);
      if (isTaken == true)
        return;
    }
    add(choice.otherwise);
  }
};

/// The value of a condition that reads none of `changing`, if it is constant.
std::optional<bool> peekCondition(Context &context, const ast::Expr &condition,
                                  const NameSet &changing) {
  bool isFixed = true;
  ast::forEachName(condition, ast::Names::All, [&](llvm::StringRef name) {
    ++context.spent;
    isFixed &= !changing.contains(name);
  });
  if (!isFixed || context.spent > kOperationBudget)
    return std::nullopt;

  std::optional<bool> known;
  auto peek = [&]() -> llvm::Error {
    Value value = KILN_TRY(evaluateCondition(context, condition));
    if (value.as<bool>())
      known = *value.as<bool>();
    return llvm::Error::success();
  };
  mlir::Block scratch;
  // If the condition is reached, its error will be met again.
  llvm::consumeError(checkInBlock(context, condition.text, scratch, peek).takeError());
  return known;
}

/// A constant that only a dead branch assigns is not carried, and so stays a constant.
NameSet findAssigned(Context &context, const ast::Block &body, llvm::StringRef counter) {
  auto collect = [&](llvm::function_ref<std::optional<bool>(const ast::Expr &)> decide) {
    AssignedNames assigned{context, decide};
    if (!counter.empty())
      assigned.names.insert(counter);
    assigned.add(body);
    return std::move(assigned.names);
  };
  NameSet written = collect([](const ast::Expr &) { return std::nullopt; });
  return collect(
      [&](const ast::Expr &condition) { return peekCondition(context, condition, written); });
}

} // namespace

Loop::Loop(Context &context, llvm::StringRef place, const ast::Block &body, llvm::StringRef counter)
    : context(context), place(place), body(body), outer(std::exchange(context.frame->loop, this)),
      unbroken(context.scope().add(Scope::Role::Flag)) {
  Scope &scope = context.scope();
  scope.set(unbroken, Value(true));
  // No path that has returned gets here, though the flag may not show that.
  scope.set(Scope::kStaying, Value(true));
  for (llvm::StringRef name : findAssigned(context, body, counter))
    variables.push_back({name, scope.slotOf(name), scope.add(Scope::Role::Copy)});
}

Loop::~Loop() {
  context.scope().set(unbroken, {});
  context.frame->loop = outer;
}

llvm::Error Loop::iterate() {
  // A loop takes the stack of about three other statements.
  llvm::SaveAndRestore level(context.depth, context.depth + 2);
  KILN_TRY(executeBlock(context, body, [&] { jump(); }));
  Scope &scope = context.scope();
  for (const Variable &variable : variables) {
    const Binding &copy = scope[variable.copy];
    if (!copy.isUnset())
      scope.set(variable.slot, copy.state == Binding::State::Missing ? Binding() : copy);
    scope.set(variable.copy, {});
  }
  scope.set(Scope::kRunning, scope[Scope::kStaying]);
  return llvm::Error::success();
}

void Loop::jump() {
  Scope &scope = context.scope();
  for (const Variable &variable : variables) {
    Binding copy = scope[variable.slot];
    if (copy.isUnset())
      copy.state = Binding::State::Missing;
    scope.set(variable.copy, std::move(copy));
  }
  context.spent += variables.size();
  scope.set(Scope::kRunning, Value(false));
}

llvm::Error execute(Context &context, const ast::Break &, llvm::StringRef) {
  Loop &loop = *context.frame->loop;
  loop.hasBreak = true;
  context.scope().set(loop.unbroken, Value(false));
  loop.jump();
  return llvm::Error::success();
}

llvm::Error execute(Context &context, const ast::Continue &, llvm::StringRef) {
  context.frame->loop->jump();
  return llvm::Error::success();
}

} // namespace kiln::frontend
