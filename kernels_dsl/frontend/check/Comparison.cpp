// Comparisons. Python finds things of two kinds unequal, and so hides a slip such as
// `x.dtype == "i32"`. Here they are an error, but where a generic helper can mean them.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Fold.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::frontend {
namespace {

using ast::Operator;

ir::Predicate predicateOf(Operator op) {
  // clang-format off
  switch (op) {
  case Operator::Equal:        return ir::Predicate::Eq;
  case Operator::NotEqual:     return ir::Predicate::Ne;
  case Operator::Less:         return ir::Predicate::Lt;
  case Operator::LessEqual:    return ir::Predicate::Le;
  case Operator::Greater:      return ir::Predicate::Gt;
  case Operator::GreaterEqual: return ir::Predicate::Ge;
  default:                     llvm_unreachable("not a comparison of numbers");
  }
  // clang-format on
}

/// Values of two kinds are never equal.
enum class Kind : uint8_t { None, Number, String, Tuple, Type, Function, Module, Tensor };

/// Empty for what is not known at compile time.
std::optional<Kind> kindOf(const Value &value) {
  if (value.isNone())
    return Kind::None;
  if (value.isNumber())
    return Kind::Number;
  if (value.as<llvm::StringRef>())
    return Kind::String;
  if (value.asTuple())
    return Kind::Tuple;
  if (value.as<support::DType>())
    return Kind::Type;
  if (value.as<Function>() || value.as<const Builtin *>() || value.as<const ast::RecordDecl *>())
    return Kind::Function;
  if (value.as<const SourceFile *>())
    return Kind::Module;
  if (value.as<const Tensor *>())
    return Kind::Tensor;
  return std::nullopt;
}

bool isKnown(const Value &value) {
  return value.asTuple() ? llvm::all_of(*value.asTuple(), isKnown) : kindOf(value).has_value();
}

/// Whether another call, or another setting of the file's constants, may give `expr` another kind.
bool isGeneric(const Context &context, const ast::Expr &expr) {
  const SourceFile &file = context.frame->file;
  if (const auto *name = expr.as<ast::Name>()) {
    const Scope &scope = context.scope();
    if (std::optional<Slot> slot = scope.find(name->name); slot && !scope[*slot].isUnset())
      return context.frame->def != nullptr;
    return file.findConstant(name->name) || std::get_if<const SourceFile *>(file.find(name->name));
  }
  if (const auto *member = expr.as<ast::Member>())
    return member->name != "dtype" && member->name != "shape" && isGeneric(context, *member->base);
  if (const auto *subscript = expr.as<ast::Subscript>())
    return isGeneric(context, *subscript->base);
  if (const auto *tuple = expr.as<ast::Tuple>())
    return llvm::any_of(tuple->items, [&](auto &item) { return isGeneric(context, *item); });
  if (const auto *call = expr.as<ast::Call>())
    return file.find(call->callee->text) || !findBuiltin(call->callee->text);
  return expr.as<ast::Conditional>() != nullptr;
}

/// As Kiln or a framework would write one: "i32", "torch.bfloat16", "half".
bool spellsType(llvm::StringRef text) {
  const std::string lower = text.substr(text.rfind('.') + 1).lower();
  const llvm::StringRef stem = llvm::StringRef(lower).take_until(llvm::isDigit);
  return llvm::is_contained({"bool", "int", "long", "half", "float", "double"}, stem) ||
         (stem.size() < lower.size() &&
          llvm::is_contained({"i", "u", "uint", "f", "fp", "bf", "bfloat"}, stem));
}

/// Whether a generic helper could take `a` or else `b`, as in `axis == (0, 1)` or `dtype ==
/// "auto"`.
bool isAlternative(const Value &a, const Value &b) {
  const Kind kind = *kindOf(a);
  if (const auto *text = b.as<llvm::StringRef>())
    return kind != Kind::Type || !spellsType(*text);
  if (b.isNumber())
    return kind == Kind::Tuple || kind == Kind::Type;
  return kind == Kind::Type && kindOf(b) == Kind::Function;
}

/// What to write in place of `a`, to compare it with `b`. Empty if nothing is likely.
std::string hintFor(const Value &a, const Value &b) {
  if (const auto *tensor = a.as<const Tensor *>()) {
    const support::Parameter &parameter = *(*tensor)->parameter;
    return b.as<support::DType>() ? "; write " + parameter.name + ".dtype"
                                  : "; compare its elements, with load(" + parameter.name +
                                        (parameter.shape.empty() ? "[()])" : "[...])");
  }
  if (const auto *text = a.as<llvm::StringRef>(); text && b.as<support::DType>())
    return "; write the type with no quotes, as in " +
           (support::parseDType(*text) ? text->str() : spell(b));
  if (kindOf(a) == Kind::Function)
    return "; call the function, and compare its result";
  if (a.asTuple() && !b.asTuple())
    return "; index the tuple, or look in it with 'in'";
  return "";
}

/// `==`, `!=`, `in` and `not in`, of what is known at compile time.
class KnownComparison {
public:
  KnownComparison(Context &context, const Operand &lhs, const Operand &rhs, bool mayMixKinds)
      : context(context), lhs(lhs), rhs(rhs), mayMixKinds(mayMixKinds) {}

  llvm::Expected<bool> areEqual() const { return areEqual(lhs.value, rhs.value); }

  llvm::Expected<bool> isContained() {
    const Values *items = rhs.value.asTuple();
    if (!items)
      return wrongKind(context, rhs, "a tuple");
    // As in `size in ("auto", 0)`, where the tuple itself allows for both.
    mayMixKinds |=
        llvm::any_of(*items, [&](const Value &item) { return kindOf(item) == kindOf(lhs.value); });
    bool isFound = false;
    for (const Value &item : *items)
      isFound |= KILN_TRY(areEqual(lhs.value, item));
    return isFound;
  }

private:
  llvm::Expected<bool> areEqual(const Value &a, const Value &b) const {
    // Anything may be tested for `None`, and that is all that a missing result is good for.
    if (a.isNone() && b.isNone())
      return true;
    if (a.isNone() || b.isNone()) {
      KILN_TRY(checkHasResult(context, a.isNone() ? Operand{a, lhs.text} : Operand{b, rhs.text}));
      return false;
    }

    if (kindOf(a) != kindOf(b) || kindOf(a) == Kind::Tensor) {
      if (mayMixKinds && (isAlternative(a, b) || isAlternative(b, a)))
        return false;
      const std::string hint = hintFor(a, b);
      const llvm::StringRef whole = ast::spanning(lhs.text, rhs.text);
      return context.error(
          whole, Diag::NotComparable,
          {excerpt(whole), describe(a), describe(b), hint.empty() ? hintFor(b, a) : hint});
    }
    if (a.isNumber())
      return foldComparison(Operator::Equal, a, b);
    if (!a.asTuple())
      return a.isSame(b);
    bool holds = a.asTuple()->size() == b.asTuple()->size();
    for (auto [first, second] : llvm::zip(*a.asTuple(), *b.asTuple()))
      holds &= KILN_TRY(areEqual(first, second));
    return holds;
  }

  Context &context;
  const Operand &lhs;
  const Operand &rhs;
  bool mayMixKinds;
};

} // namespace

llvm::Expected<Value> compare(Context &context, const ast::Expr &left, const ast::Link &link,
                              const Operand &lhs, const Operand &rhs) {
  const Operator op = link.op;
  if (op == Operator::Is || op == Operator::IsNot) {
    KILN_TRY(checkHasResult(context, rhs));
    if (!rhs.value.isNone())
      return wrongKind(context, rhs, "None");
    return (lhs.value.isNone() || lhs.value.as<Absent>()) == (op == Operator::Is);
  }

  const bool isEquality = op == Operator::Equal || op == Operator::NotEqual;
  const bool isMembership = op == Operator::In || op == Operator::NotIn;
  if (lhs.value.isNumber() && rhs.value.isNumber() && !isMembership)
    return foldComparison(op, lhs.value, rhs.value);
  if (isMembership || (isEquality && !lhs.value.typed() && !rhs.value.typed())) {
    for (const Operand *operand : {&lhs, &rhs})
      if (!isKnown(operand->value))
        return wrongKind(context, *operand, "a constant");
    KnownComparison comparison(context, lhs, rhs,
                               isGeneric(context, left) || isGeneric(context, *link.operand));
    const bool holds = KILN_TRY(isEquality ? comparison.areEqual() : comparison.isContained());
    return holds == (op == Operator::Equal || op == Operator::In);
  }

  context.moveTo(link.symbol);
  auto values = KILN_TRY(toAlike(context, link.symbol, {lhs, rhs}, Domain::Arithmetic));
  return context.builder->compare(predicateOf(op), values[0], values[1]);
}

} // namespace kiln::frontend
