#include "kernels_dsl/frontend/check/Carried.h"

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "kernels_dsl/frontend/check/Record.h"

namespace kiln::frontend {
namespace {

/// Gives each constant the type that it has alone.
Value typeConstants(Context &context, const Value &value) {
  return mapLeaves(value, [&](const Value &leaf) -> Value {
    if (!leaf.isNumber() || !adopts(leaf, defaultTypeOf(leaf)))
      return leaf;
    return emitConstant(context, leaf, defaultTypeOf(leaf));
  });
}

bool haveOneType(const Value &a, const Value &b) {
  if (a.typed() && b.typed())
    return a.typed().getType() == b.typed().getType();
  const Group *first = a.asGroup(), *second = b.asGroup();
  if (!first || !second)
    return a.isSame(b);
  return canMeet(*first, *second) && std::ranges::equal(first->items, second->items, haveOneType);
}

} // namespace

Carried::Carried(Loop &loop, Results results)
    : loop(loop), context(loop.context), scope(context.scope()), resultTypes(results),
      bit(context.regions), outside(context.builder->saveInsertionPoint()) {
  for (const Loop::Variable &variable : loop.variables) {
    Binding start = scope[variable.slot];
    // A use before the assignment would see the file's constant on every iteration.
    if (start.isUnset() && context.frame->file.findConstant(variable.name))
      start = Fault{Diag::ConstantAssignedInLoop, loop.place};
    originals.push_back(start.value);
    start.value = typeConstants(context, start.value);
    start.carriedBy.set(bit);
    scope.usedFrom(variable.slot).reset(bit);
    appendTyped(start.value, initial);
    starts.push_back(std::move(start));
  }
}

void Carried::bindTo(mlir::Block &block) {
  llvm::SmallVector<mlir::Value> arguments;
  for (mlir::Value value : initial)
    arguments.push_back(block.addArgument(value.getType(), context.builder->getLoc()));
  llvm::ArrayRef<mlir::Value> rest = arguments;
  for (auto [variable, start] : llvm::zip(loop.variables, starts)) {
    start.value = replaceTyped(start.value, rest);
    scope.set(variable.slot, start);
  }
}

llvm::Error Carried::iterate() {
  KILN_TRY(loop.iterate());
  context.moveTo(loop.place);
  for (auto [variable, original, start] : llvm::zip(loop.variables, originals, starts))
    KILN_TRY(passOn(variable, original, start));

  for (Slot flag : {loop.unbroken, Scope::kStaying})
    if (scope.known(flag) != true)
      again = context.builder->both(again, typeConstants(context, scope[flag].value).typed());
  mayReturn = scope.known(Scope::kStaying) != true;
  if (mayReturn)
    passOnReturn();
  return llvm::Error::success();
}

llvm::Error Carried::passOn(const Loop::Variable &variable, const Value &original,
                            const Binding &start) {
  Binding end = scope.known(Scope::kStaying) == false ? start : scope[variable.slot];
  if (!start.isBound()) {
    if (!end.isUnset())
      outcomes.push_back({variable.slot, Fault{Diag::EndedWithLoop, loop.place}});
    return llvm::Error::success();
  }

  Value value = typeConstants(context, end.value);
  if (end.isBound() && haveOneType(start.value, value)) {
    value = takeNames(value, start.value);
    Binding outcome(value);
    outcome.carriedBy = start.carriedBy;
    outcome.carriedBy.reset(bit);
    if (!value.isSame(start.value) || resultTypes == Results::AreTiles)
      outcomes.push_back({variable.slot, std::move(outcome), next.size()});
    appendTyped(value, next);
    return llvm::Error::success();
  }

  Fault fault =
      end.fault ? *end.fault : Fault{Diag::LoopChangesType, loop.place, original, end.value};
  if (scope.usedFrom(variable.slot)[bit])
    return context.error(variable.name, variable.name, fault);
  outcomes.push_back({variable.slot, std::move(fault)});
  appendTyped(start.value, next);
  return llvm::Error::success();
}

void Carried::passOnReturn() {
  for (Slot slot : {Scope::kStaying, Scope::kReturned}) {
    Binding outcome = scope[slot];
    if (slot == Scope::kStaying)
      outcome.value = typeConstants(context, outcome.value);
    size_t position = next.size();
    appendTyped(outcome.value, next);
    outcomes.push_back({slot, std::move(outcome), position});

    mlir::OpBuilder::InsertionGuard guard(*context.builder);
    context.builder->restoreInsertionPoint(outside);
    for (mlir::Value value : llvm::drop_begin(next, position))
      initial.push_back(context.builder->constant(value.getType(), slot == Scope::kStaying));
  }
}

void Carried::finish(llvm::ArrayRef<mlir::Value> results) {
  for (Outcome &outcome : outcomes) {
    llvm::ArrayRef<mlir::Value> rest = results.drop_front(outcome.position);
    outcome.binding.value = replaceTyped(outcome.binding.value, rest);
    scope.set(outcome.slot, std::move(outcome.binding));
  }
  scope.set(Scope::kRunning, scope[Scope::kStaying]);
}

} // namespace kiln::frontend
