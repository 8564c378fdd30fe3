// Operators that evaluate all of their operands.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "support/CompilerBug.h"

namespace kiln::frontend {
namespace {

using ast::Operator;
using ir::BinaryKind;

/// What an operator of two typed values emits.
struct Meaning {
  Operator op;
  BinaryKind kind;
  Domain domain;
};

constexpr Meaning kMeanings[] = {
    {Operator::BitOr, BinaryKind::Or, Domain::Bits},
    {Operator::BitXor, BinaryKind::Xor, Domain::Bits},
    {Operator::BitAnd, BinaryKind::And, Domain::Bits},
    {Operator::ShiftLeft, BinaryKind::Shl, Domain::Integers},
    {Operator::ShiftRight, BinaryKind::Shr, Domain::Integers},
    {Operator::Add, BinaryKind::Add, Domain::Numbers},
    {Operator::Subtract, BinaryKind::Sub, Domain::Numbers},
    {Operator::Multiply, BinaryKind::Mul, Domain::Numbers},
    {Operator::Divide, BinaryKind::Div, Domain::Floats},
    {Operator::FloorDivide, BinaryKind::FloorDiv, Domain::Integers},
    {Operator::Modulo, BinaryKind::Mod, Domain::Integers},
};

struct Comparison {
  Operator op;
  ir::Predicate predicate;
};

constexpr Comparison kComparisons[] = {
    {Operator::Equal, ir::Predicate::Eq},   {Operator::NotEqual, ir::Predicate::Ne},
    {Operator::Less, ir::Predicate::Lt},    {Operator::LessEqual, ir::Predicate::Le},
    {Operator::Greater, ir::Predicate::Gt}, {Operator::GreaterEqual, ir::Predicate::Ge},
};

template <typename Row, size_t kSize>
llvm::Expected<Row> findRow(const Row (&table)[kSize], const ast::Link &link) {
  for (const Row &row : table)
    if (row.op == link.op)
      return row;
  return llvm::make_error<support::CompilerBug>("nothing is emitted for '" + link.symbol + "'");
}

bool isNumeric(const Value &value) { return value.isNumber() || value.typed(); }

llvm::Error checkKnown(Context &context, const Operand &operand) {
  llvm::SmallVector<mlir::Value> typed;
  appendTyped(operand.value, typed);
  if (!typed.empty() || operand.value.as<Absent>() ||
      (operand.value.asGroup() && !operand.value.asTuple()))
    return wrongKind(context, operand, "a constant");
  return llvm::Error::success();
}

bool areEqual(const Value &a, const Value &b) {
  if (a.isNumber() && b.isNumber())
    return foldComparison(Operator::Equal, a, b);
  if (a.asTuple() && b.asTuple())
    return std::ranges::equal(*a.asTuple(), *b.asTuple(), areEqual);
  return a.isSame(b);
}

/// `==`, `!=`, `in` and `not in`, of types, strings and tuples.
llvm::Expected<Value> compareKnown(Context &context, Operator op, const Operand &lhs,
                                   const Operand &rhs) {
  KILN_TRY(checkKnown(context, lhs));
  KILN_TRY(checkKnown(context, rhs));
  auto matches = [&](const Value &item) { return areEqual(lhs.value, item); };
  if (op == Operator::Equal || op == Operator::NotEqual)
    return matches(rhs.value) == (op == Operator::Equal);
  if (!rhs.value.asTuple())
    return wrongKind(context, rhs, "a tuple");
  return llvm::any_of(*rhs.value.asTuple(), matches) == (op == Operator::In);
}

llvm::Expected<Value> compare(Context &context, const ast::Link &link, const Operand &lhs,
                              const Operand &rhs) {
  Operator op = link.op;
  if (op == Operator::Is || op == Operator::IsNot) {
    if (!rhs.value.isNone())
      return wrongKind(context, rhs, "None");
    return (lhs.value.isNone() || lhs.value.as<Absent>()) == (op == Operator::Is);
  }
  bool isEquality = op == Operator::Equal || op == Operator::NotEqual;
  if (op == Operator::In || op == Operator::NotIn ||
      (isEquality && !lhs.value.typed() && !rhs.value.typed()))
    return compareKnown(context, op, lhs, rhs);
  if (lhs.value.isNumber() && rhs.value.isNumber())
    return foldComparison(op, lhs.value, rhs.value);
  context.moveTo(link.symbol);
  auto values = KILN_TRY(toAlike(context, link.symbol, {lhs, rhs}, Domain::Arithmetic));
  ir::Predicate predicate = KILN_TRY(findRow(kComparisons, link)).predicate;
  return context.builder->compare(predicate, values[0], values[1]);
}

} // namespace

llvm::Expected<Value> applyOperator(Context &context, const ast::Link &link, const Operand &lhs,
                                    const Operand &rhs) {
  if (ast::isComparison(link.op))
    return compare(context, link, lhs, rhs);
  if (lhs.value.isNumber() && rhs.value.isNumber())
    return foldBinary(context, link.op, lhs, rhs, link.symbol);
  if (link.op == Operator::Add && lhs.value.asTuple() && rhs.value.asTuple()) {
    Values items = *lhs.value.asTuple();
    items.append(*rhs.value.asTuple());
    context.spent += items.size();
    return makeTuple(context, link.symbol, std::move(items));
  }
  if (link.op == Operator::Power) {
    const Operand &culprit = lhs.value.isNumber() ? rhs : lhs;
    if (!isNumeric(culprit.value))
      return wrongKind(context, culprit, "a number");
    return context.error(link.symbol, Diag::RunTimePower,
                         {excerpt(culprit.text), describe(culprit.value)});
  }
  context.moveTo(link.symbol);
  Meaning meaning = KILN_TRY(findRow(kMeanings, link));
  auto values = KILN_TRY(toAlike(context, link.symbol, {lhs, rhs}, meaning.domain));
  return context.builder->binary(meaning.kind, values[0], values[1]);
}

llvm::Expected<Value> evaluate(Context &context, const ast::Unary &node, llvm::StringRef) {
  Operand operand = KILN_TRY(evaluateOperand(context, *node.operand));
  if (node.op == Operator::Not)
    KILN_TRY(toCondition(context, operand));
  bool inverts = node.op == Operator::Not || node.op == Operator::Invert;
  if (operand.value.isNumber())
    return foldUnary(context, inverts ? Operator::Invert : node.op, operand, node.symbol);

  context.moveTo(node.symbol);
  mlir::Value value =
      KILN_TRY(toAlike(context, node.symbol, operand, inverts ? Domain::Bits : Domain::Numbers))[0];
  if (node.op == Operator::Plus)
    return value;
  return context.builder->unary(inverts ? ir::UnaryKind::Not : ir::UnaryKind::Neg, value);
}

llvm::Expected<Value> evaluate(Context &context, const ast::Chain &node, llvm::StringRef text) {
  Operator first = node.links.front().op;
  if (ast::isLogical(first))
    return evaluateLogical(context, node);
  if (ast::isComparison(first) && node.links.size() > 1)
    return evaluateComparisons(context, node, text);

  Operand result = KILN_TRY(evaluateOperand(context, *node.first));
  for (const ast::Link &link : node.links) {
    Operand next = KILN_TRY(evaluateOperand(context, *link.operand));
    result.value = KILN_TRY(applyOperator(context, link, result, next));
    result.text = ast::spanning(result.text, next.text);
  }
  return std::move(result.value);
}

} // namespace kiln::frontend
