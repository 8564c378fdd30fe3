#include "kernels_dsl/frontend/check/Record.h"

#include "kernels_dsl/frontend/check/Fold.h"

#include "llvm/ADT/STLExtras.h"

namespace kiln::frontend {
namespace {

/// The type that a number, a scalar or a tile has once control flow carries it.
std::optional<std::pair<support::DType, llvm::ArrayRef<int64_t>>> carriedType(const Value &value) {
  if (mlir::Value typed = value.typed())
    return {{dtypeOf(typed), shapeOf(typed)}};
  if (value.isNumber())
    return {{defaultTypeOf(value), {}}};
  return std::nullopt;
}

bool areCarriedAlike(const Value &a, const Value &b) {
  if (a.asGroup() && b.asGroup())
    return canMeet(*a.asGroup(), *b.asGroup()) &&
           std::ranges::equal(a.asGroup()->items, b.asGroup()->items, areCarriedAlike);
  return carriedType(a) ? carriedType(a) == carriedType(b) : a.isSame(b);
}

} // namespace

llvm::Expected<Value> fieldOf(Context &context, const Operand &record, llvm::StringRef name) {
  const ast::RecordDecl &declared = *record.value.record();
  if (auto field = llvm::find(declared.fields, name); field != declared.fields.end())
    return (*record.value.asTuple())[field - declared.fields.begin()];
  return context.error(
      name, Diag::UnknownField,
      {spellCall(declared.name, declared.fields), name, suggest(name, declared.fields)});
}

bool canMeet(const Group &a, const Group &b) {
  return a.tensor == b.tensor && a.items.size() == b.items.size() &&
         (a.record == b.record || !a.record || !b.record);
}

Value takeNames(const Value &value, const Value &other) {
  const Group *group = value.asGroup();
  if (!group || !other.asTuple())
    return value;
  Values items;
  for (auto [item, met] : llvm::zip_equal(group->items, *other.asTuple()))
    items.push_back(takeNames(item, met));
  return Value::group(std::move(items), nullptr, group->record ? group->record : other.record());
}

Clash narrowToField(Clash clash) {
  const ast::RecordDecl *record = clash.first.record();
  if (!record || record != clash.second.record())
    return clash;
  for (auto [field, first, second] :
       llvm::zip_equal(record->fields, *clash.first.asTuple(), *clash.second.asTuple()))
    if (!areCarriedAlike(first, second))
      return narrowToField({clash.name + "." + field.str(), first, second});
  return clash;
}

} // namespace kiln::frontend
