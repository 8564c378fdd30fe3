// `assert` and `require`. With a constant condition, either is settled at once.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/ExtractHeader.h"
#include "kernels_dsl/frontend/check/Statement.h"

#include "llvm/ADT/SetVector.h"

namespace kiln::frontend {
namespace {

/// The constants and scalars that a condition names, to be shown if it fails.
std::vector<Operand> findWitnesses(Context &context, const ast::Expr &condition) {
  llvm::SmallSetVector<llvm::StringRef, 4> names;
  ast::forEachName(condition, ast::Names::Operands,
                   [&](llvm::StringRef name) { names.insert(name); });
  std::vector<Operand> witnesses;
  for (llvm::StringRef name : names) {
    if (!context.scope().find(name) && !context.frame->file.findConstant(name))
      continue;
    // It may be in an operand that was never evaluated.
    std::optional<Value> value = llvm::expectedToOptional(evaluate(context, ast::Name{name}, name));
    if (value && (value->isNumber() || value->typed() || value->as<support::DType>()))
      witnesses.push_back({std::move(*value), name});
  }
  return witnesses;
}

std::string showConstants(llvm::ArrayRef<Operand> witnesses) {
  std::string text;
  for (const Operand &witness : witnesses)
    if (!witness.value.typed())
      text += (text.empty() ? " for " : ", ") + witness.text.str() + " = " + spell(witness.value);
  return text;
}

} // namespace

llvm::Error execute(Context &context, const ast::Assert &node, llvm::StringRef text) {
  if (node.isRequire && context.phase != Phase::Header)
    return context.error(text, Diag::OutsideHeader, {"require"});
  Value condition = KILN_TRY(evaluateCondition(context, *node.condition));
  std::string message;
  if (node.message) {
    Operand given = KILN_TRY(evaluateOperand(context, *node.message));
    message = KILN_TRY(toText(context, given));
  }
  if (node.isRequire && context.regions > 0)
    return context.error(text, Diag::RequireInBranch);
  if (condition.isSame(true))
    return llvm::Error::success();
  if (condition.typed() && !node.isRequire && context.phase == Phase::Combiner)
    return context.needBody(text);

  std::vector<Operand> witnesses = findWitnesses(context, *node.condition);
  Diag diag = node.isRequire ? Diag::FalseRequirement : Diag::FalseAssertion;
  const Word words[] = {message.empty() ? "" : message + ": ", excerpt(node.condition->text),
                        showConstants(witnesses)};
  if (condition.isSame(false))
    return context.error(node.condition->text, diag, words);
  std::string failure = fillIn(diag, words);

  context.moveTo(text);
  if (node.isRequire) {
    auto op = ir::RequireOp::create(*context.builder, condition.typed(), message);
    llvm::StringRef place = node.condition->text;
    for (const Frame *frame = context.frame; frame->def; frame = frame->caller)
      place = frame->callSite;
    context.header->requirements.push_back({op, place, failure, std::move(witnesses)});
  } else if (context.specialization.check) {
    ir::AssertOp::create(*context.builder, condition.typed(), failure, /*value=*/nullptr);
  }
  return llvm::Error::success();
}

} // namespace kiln::frontend
