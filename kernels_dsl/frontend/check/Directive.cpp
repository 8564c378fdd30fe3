// The header's `schedule` and `grid`. The signature has taken `inplace` already.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/ExtractHeader.h"
#include "kernels_dsl/frontend/check/Statement.h"

namespace kiln::frontend {
namespace {

constexpr size_t kGridAxes = 3;

llvm::Error schedule(Context &context, llvm::ArrayRef<ast::Argument> arguments,
                     llvm::StringRef text) {
  if (arguments.size() != 1 || arguments[0].keyword != "warps" ||
      std::exchange(context.header->hasSchedule, true))
    return context.error(text, Diag::ScheduleForm, {excerpt(text)});
  Operand given = KILN_TRY(evaluateOperand(context, *arguments[0].value));
  int64_t warps = KILN_TRY(toInteger(context, given));
  if (!support::isWarpCount(warps))
    return context.error(given.text, Diag::WarpCount, {warps});
  context.schedule = context.schedule.orElse({.warps = static_cast<unsigned>(warps)});
  return context.checkFitsWarps(given.text, context.largestTile);
}

llvm::Error grid(Context &context, llvm::ArrayRef<ast::Argument> arguments, llvm::StringRef text) {
  if (arguments.empty() || arguments.size() > kGridAxes || !arguments.back().keyword.empty())
    return context.error(text, Diag::GridForm, {excerpt(text)});
  ir::TileBuilder &builder = *context.builder;
  auto &sizes = context.programCounts;
  for (const ast::Argument &argument : arguments) {
    Operand size = KILN_TRY(evaluateOperand(context, *argument.value));
    if (size.value.as<llvm::APInt>())
      KILN_TRY(toExtent(context, size));
    context.moveTo(size.text);
    sizes.push_back(KILN_TRY(toScalarIndex(context, size)));
  }
  context.moveTo(text);
  context.gridRank = sizes.size();
  sizes.resize(kGridAxes, builder.constant(support::DType::I64, 1));
  auto op = ir::GridOp::create(builder, sizes[0], sizes[1], sizes[2]);
  context.programIds = op.getResults();
  context.phase = Phase::Body;
  return extractHeader(context, op, text);
}

} // namespace

llvm::Error execute(Context &context, const ast::Directive &node, llvm::StringRef text) {
  if (node.kind == ast::Directive::Kind::Inplace)
    return llvm::Error::success();
  return (node.kind == ast::Directive::Kind::Grid ? grid : schedule)(context, node.arguments, text);
}

} // namespace kiln::frontend
