#include "kernels_dsl/frontend/check/Value.h"

#include "dialect/Types.h"
#include "kernels_dsl/frontend/check/Builtin.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace kiln::frontend {
namespace {

/// Longer tuples are described by their length alone.
constexpr size_t kMaxDescribedWeight = 8;
constexpr size_t kMaxSpeltParameters = 16;

std::string spellFloat(double number) {
  std::array<char, 32> buffer;
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string describeGroup(const Group &group) {
  if (group.tensor)
    return "a place in the tensor '" + group.tensor->parameter->name + "'";
  std::string kind = group.record ? "a record " + group.record->name.str() : "a tuple";
  if (group.items.empty() || group.weight > kMaxDescribedWeight)
    return kind + " of " + std::to_string(group.items.size()) + " items";
  return kind + (group.record ? "(" : " (") +
         llvm::join(llvm::map_range(group.items, describe), ", ") + ")";
}

} // namespace

Value::Value() : content(None{}) {}
Value::Value(const Value &) = default;
Value::Value(Value &&) noexcept = default;
Value &Value::operator=(const Value &) = default;
Value &Value::operator=(Value &&) noexcept = default;
Value::~Value() = default;

Value Value::integer(int64_t number) {
  return llvm::APInt(kIntegerWidth, number, /*isSigned=*/true);
}

Value Value::group(Values items, const Tensor *tensor, const ast::RecordDecl *record) {
  Group group{std::move(items), tensor, record};
  for (const Value &item : group.items) {
    group.weight += item.weight();
    if (const Group *inner = item.asGroup())
      group.depth = std::max(group.depth, inner->depth + 1);
  }
  return std::make_shared<const Group>(std::move(group));
}

const Group *Value::asGroup() const {
  const auto *group = as<std::shared_ptr<const Group>>();
  return group ? group->get() : nullptr;
}

const Values *Value::asTuple() const {
  const Group *group = asGroup();
  return group && !group->tensor ? &group->items : nullptr;
}

const ast::RecordDecl *Value::record() const { return asGroup() ? asGroup()->record : nullptr; }

size_t Value::weight() const { return asGroup() ? asGroup()->weight : 1; }

bool Value::isSame(const Value &other) const {
  if (as<double>() && other.as<double>())
    return std::bit_cast<uint64_t>(*as<double>()) == std::bit_cast<uint64_t>(*other.as<double>());
  const Group *mine = asGroup(), *theirs = other.asGroup();
  if (!mine || !theirs || mine == theirs)
    return content == other.content;
  return mine->tensor == theirs->tensor && mine->record == theirs->record &&
         std::ranges::equal(mine->items, theirs->items, &Value::isSame);
}

Value valueOf(const support::Constant &constant) {
  if (const int64_t *integer = std::get_if<int64_t>(&constant))
    return Value::integer(*integer);
  if (const double *number = std::get_if<double>(&constant))
    return *number;
  return std::get<bool>(constant);
}

support::DType dtypeOf(mlir::Value value) { return ir::dtypeOf(value.getType()); }

llvm::ArrayRef<int64_t> shapeOf(mlir::Value value) { return ir::shapeOf(value.getType()); }

void appendTyped(const Value &value, llvm::SmallVectorImpl<mlir::Value> &typed) {
  if (value.typed())
    typed.push_back(value.typed());
  else if (const Group *group = value.asGroup())
    for (const Value &item : group->items)
      appendTyped(item, typed);
}

Value mapLeaves(const Value &value, llvm::function_ref<Value(const Value &)> replace) {
  const Group *group = value.asGroup();
  if (!group)
    return replace(value);
  Values items;
  items.reserve(group->items.size());
  for (const Value &item : group->items)
    items.push_back(mapLeaves(item, replace));
  return Value::group(std::move(items), group->tensor, group->record);
}

Value replaceTyped(const Value &value, llvm::ArrayRef<mlir::Value> &typed) {
  return mapLeaves(
      value, [&](const Value &leaf) { return leaf.typed() ? Value(typed.consume_front()) : leaf; });
}

std::string spell(const Value &constant) {
  if (const bool *truth = constant.as<bool>())
    return *truth ? "True" : "False";
  if (const auto *integer = constant.as<llvm::APInt>())
    return llvm::toString(*integer, 10, /*Signed=*/true);
  if (const double *number = constant.as<double>())
    return spellFloat(*number);
  if (const auto *text = constant.as<llvm::StringRef>())
    return text->str();
  if (const auto *dtype = constant.as<support::DType>())
    return support::nameOf(*dtype).str();
  return describe(constant);
}

std::string spell(llvm::ArrayRef<int64_t> shape) {
  return "[" + llvm::join(llvm::map_range(shape, llvm::itostr), ", ") + "]";
}

std::string spellCall(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> parameters) {
  return name.str() + "(" + llvm::join(parameters.take_front(kMaxSpeltParameters), ", ") +
         (parameters.size() > kMaxSpeltParameters ? ", ...)" : ")");
}

std::string describe(const Value &value) {
  if (value.isNumber())
    return "the constant " + spell(value);
  if (mlir::Value typed = value.typed()) {
    std::string dtype = support::nameOf(dtypeOf(typed)).str();
    return shapeOf(typed).empty() ? "a scalar " + dtype : "a tile " + dtype + spell(shapeOf(typed));
  }
  if (const Group *group = value.asGroup())
    return describeGroup(*group);
  if (value.as<support::DType>())
    return "the type " + spell(value);
  if (const auto *tensor = value.as<const Tensor *>())
    return "the tensor '" + (*tensor)->parameter->name + "'";
  if (const auto *absent = value.as<Absent>())
    return "the absent '" + absent->name.str() + "'";
  if (const auto *pending = value.as<Pending>())
    return "the scalar '" + pending->name.str() + "'";
  if (const auto *function = value.as<Function>())
    return "the function '" + function->syntax->name.str() + "'";
  if (const auto *builtin = value.as<const Builtin *>())
    return "the built-in function '" + (*builtin)->name.str() + "'";
  if (const auto *record = value.as<const ast::RecordDecl *>())
    return "the record type '" + (*record)->name.str() + "'";
  if (value.as<const SourceFile *>())
    return "a module";
  return value.isNone() ? "None" : "a string";
}

} // namespace kiln::frontend
