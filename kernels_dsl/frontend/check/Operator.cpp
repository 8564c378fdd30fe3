// Operators that evaluate all of their operands.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "kernels_dsl/frontend/check/Product.h"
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

llvm::Expected<Meaning> meaningOf(const ast::Link &link) {
  for (const Meaning &meaning : kMeanings)
    if (meaning.op == link.op)
      return meaning;
  return llvm::make_error<support::CompilerBug>("nothing is emitted for '" + link.symbol + "'");
}

bool isNumeric(const Value &value) { return value.isNumber() || value.typed(); }

} // namespace

llvm::Expected<Value> applyOperator(Context &context, const ast::Link &link, const Operand &lhs,
                                    const Operand &rhs) {
  if (link.op == Operator::MatrixMultiply)
    return multiplyMatrices(context, link.symbol, lhs, rhs, nullptr);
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
  Meaning meaning = KILN_TRY(meaningOf(link));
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
    result.value =
        KILN_TRY(ast::isComparison(first) ? compare(context, *node.first, link, result, next)
                                          : applyOperator(context, link, result, next));
    result.text = ast::spanning(result.text, next.text);
  }
  return std::move(result.value);
}

} // namespace kiln::frontend
