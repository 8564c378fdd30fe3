#include "kernels_dsl/frontend/check/Branch.h"

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "kernels_dsl/frontend/check/Record.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln::frontend {
namespace {

using Role = Scope::Role;

/// One thing for the true path, then one for the false.
template <typename T>
using Pair = std::array<T, 2>;

class Merger {
public:
  Merger(Context &context, llvm::StringRef place, mlir::Value condition)
      : context(context), scope(context.scope()), builder(*context.builder), place(place),
        condition(condition) {}

  llvm::Error run(Pair<Path> paths) {
    for (unsigned side : {0, 1}) {
      changes[side] = KILN_TRY(checkInBlock(context, place, *blocks[side], paths[side]));
      hasJumped[side] = bindingOn(side, Scope::kRunning).value.isSame(false);
    }
    context.moveTo(place);
    for (unsigned side : {0, 1})
      for (const auto &[slot, binding] : changes[side])
        if (side == 0 || !changes[0].contains(slot))
          merged.emplace_back(slot, merge(slot));

    llvm::SmallVector<mlir::Value> results = emit();
    llvm::ArrayRef<mlir::Value> rest = results;
    for (auto &[slot, binding] : merged) {
      binding.value = replaceTyped(binding.value, rest);
      KILN_TRY(context.spend(place, binding.value.weight()));
      scope.set(slot, std::move(binding));
    }
    return llvm::Error::success();
  }

private:
  const Binding &bindingOn(unsigned side, Slot slot) const {
    auto change = changes[side].find(slot);
    return change == changes[side].end() ? scope[slot] : change->second;
  }

  /// The result holds the true path's run-time values, and both paths' are added to `leaves`.
  Binding merge(Slot slot) {
    Role role = scope.roleOf(slot);
    Pair<const Binding *> sides = {&bindingOn(0, slot), &bindingOn(1, slot)};
    auto isMeaningless = [&](unsigned side) {
      return role == Role::Variable ? hasJumped[side] : sides[side]->isUnset();
    };
    if (isMeaningless(0) || isMeaningless(1)) {
      unsigned side = isMeaningless(0) ? 1 : 0;
      return keep(*sides[side], fillIn(sides[side]->value, side));
    }

    for (const Binding *side : sides)
      if (side->fault)
        return *side;
    if (!sides[0]->isBound() || !sides[1]->isBound())
      return sides[0]->state == sides[1]->state ? *sides[0] : Fault{Diag::NotOnEveryPath, place};

    std::optional<Pair<Value>> values = unify({sides[0]->value, sides[1]->value}, role);
    if (!values)
      return Fault{Diag::PathsDiffer, place, sides[0]->value, sides[1]->value};
    Binding result = keep(*sides[0], *values);
    result.carriedBy |= sides[1]->carriedBy;
    return result;
  }

  Binding keep(Binding binding, const Pair<Value> &values) {
    appendTyped(values[0], leaves[0]);
    appendTyped(values[1], leaves[1]);
    binding.value = values[0];
    return binding;
  }

  /// Pairs a value that one path alone needs with something that the other can yield.
  Pair<Value> fillIn(const Value &value, unsigned side) {
    Pair<Value> values;
    values[side] = value;
    values[1 - side] = mapLeaves(value, [&](const Value &leaf) -> Value {
      if (!leaf.typed() || leaf.typed().getParentBlock() != blocks[side].get())
        return leaf;
      return builder.constant(leaf.typed().getType(), 0);
    });
    return values;
  }

  /// Makes two values differ in nothing but run-time values of equal types, if that can be done.
  std::optional<Pair<Value>> unify(Pair<Value> values, Role role) {
    if (values[0].isSame(values[1]))
      return values;
    if (values[0].asGroup() && values[1].asGroup())
      return unifyGroups(*values[0].asGroup(), *values[1].asGroup(), role);
    if (values[0].as<bool>() && values[1].as<bool>()) {
      mlir::Value truth =
          *values[0].as<bool>() ? condition : builder.unary(ir::UnaryKind::Not, condition);
      return Pair<Value>{truth, truth};
    }

    Pair<mlir::Type> types = {typeOf(values[0], values[1], role),
                              typeOf(values[1], values[0], role)};
    if (!types[0] || types[0] != types[1])
      return std::nullopt;
    for (Value &value : values)
      if (value.isNumber())
        value = builder.splatLike(emitConstant(context, value, ir::dtypeOf(types[0])), types[0]);
    return values;
  }

  std::optional<Pair<Value>> unifyGroups(const Group &a, const Group &b, Role role) {
    if (!canMeet(a, b))
      return std::nullopt;
    Pair<Values> items;
    for (auto [first, second] : llvm::zip(a.items, b.items)) {
      std::optional<Pair<Value>> item = unify({first, second}, role);
      if (!item)
        return std::nullopt;
      for (unsigned side : {0, 1})
        items[side].push_back(std::move((*item)[side]));
    }
    const ast::RecordDecl *record = a.record ? a.record : b.record;
    return Pair<Value>{Value::group(std::move(items[0]), a.tensor, record),
                       Value::group(std::move(items[1]), a.tensor, record)};
  }

  /// The type in which `value` leaves its path. Null if it cannot.
  mlir::Type typeOf(const Value &value, const Value &other, Role role) {
    if (!value.isNumber())
      return value.typed() ? value.typed().getType() : mlir::Type();
    mlir::Type type = builder.type(defaultTypeOf(value));
    if (role == Role::Result && other.typed())
      type = other.typed().getType();
    else if (role == Role::Result && other.as<double>())
      type = builder.getF32Type();
    return adopts(value, ir::dtypeOf(type)) ? type : mlir::Type();
  }

  /// Returns what stands for each pair of leaves after the branch.
  llvm::SmallVector<mlir::Value> emit() {
    // Two names often hold one value.
    llvm::SmallMapVector<std::pair<mlir::Value, mlir::Value>, unsigned, 8> distinct;
    Pair<llvm::SmallVector<mlir::Value>> yields;
    for (auto [first, second] : llvm::zip(leaves[0], leaves[1])) {
      if (first != second && distinct.try_emplace({first, second}, distinct.size()).second) {
        yields[0].push_back(first);
        yields[1].push_back(second);
      }
    }
    auto op = mlir::scf::IfOp::create(builder, mlir::ValueRange(yields[0]).getTypes(), condition,
                                      /*addThenBlock=*/false, /*addElseBlock=*/false);
    mlir::OpBuilder::InsertionGuard guard(builder);
    for (unsigned side : {0, 1}) {
      op->getRegion(side).push_back(blocks[side].release());
      builder.setInsertionPointToEnd(&op->getRegion(side).front());
      mlir::scf::YieldOp::create(builder, yields[side]);
    }

    llvm::SmallVector<mlir::Value> results;
    for (auto [first, second] : llvm::zip(leaves[0], leaves[1]))
      results.push_back(first == second ? first : op.getResult(distinct[{first, second}]));
    return results;
  }

  Context &context;
  Scope &scope;
  ir::TileBuilder &builder;
  llvm::StringRef place;
  mlir::Value condition;
  Pair<std::unique_ptr<mlir::Block>> blocks = {std::make_unique<mlir::Block>(),
                                               std::make_unique<mlir::Block>()};
  Pair<Changes> changes;
  Pair<bool> hasJumped = {};
  Pair<llvm::SmallVector<mlir::Value>> leaves;
  std::vector<std::pair<Slot, Binding>> merged;
};

} // namespace

llvm::Error branch(Context &context, llvm::StringRef place, const Value &condition, Path ifTrue,
                   Path ifFalse) {
  if (const bool *known = condition.as<bool>())
    return *known ? ifTrue() : ifFalse();
  // On the heap, as branches nest.
  return std::make_unique<Merger>(context, place, condition.typed())->run({ifTrue, ifFalse});
}

llvm::Expected<Changes> checkInBlock(Context &context, llvm::StringRef place, mlir::Block &block,
                                     Path body) {
  llvm::SaveAndRestore level(context.regions);
  KILN_TRY(context.enterRegion(place));
  mlir::OpBuilder::InsertionGuard guard(*context.builder);
  context.builder->setInsertionPointToEnd(&block);
  return context.scope().tentatively(body);
}

} // namespace kiln::frontend
