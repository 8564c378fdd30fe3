// The header's `schedule` and `grid`. The signature has taken `inplace` already.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/ExtractHeader.h"
#include "kernels_dsl/frontend/check/Statement.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::frontend {
namespace {

constexpr size_t kGridAxes = 3;

llvm::Expected<const support::ScheduleField &> findField(const Context &context,
                                                         llvm::StringRef name) {
  llvm::SmallVector<llvm::StringRef> names;
  for (const support::ScheduleField &field : support::kScheduleFields) {
    if (field.name == name)
      return field;
    names.push_back(field.name);
  }
  return context.error(name, Diag::ScheduleField, {name, llvm::join(names, ", ")});
}

/// Sets a field that the caller has left open.
llvm::Error setField(Context &context, const support::ScheduleField &field, const Operand &given) {
  const bool isWarps = field.member == &support::Schedule::warps;
  const int64_t value = KILN_TRY(toInteger(context, given));
  if (!llvm::is_contained(field.choices(), value))
    return isWarps ? context.error(given.text, Diag::WarpCount, {value})
                   : context.error(given.text, Diag::ScheduleValue,
                                   {llvm::StringRef(field.name), value,
                                    field.isPowerOfTwo ? "a power of two up to" : "from 1 to",
                                    field.most});
  if (unsigned &chosen = context.schedule.*field.member; chosen == 0)
    chosen = value;
  return isWarps ? context.checkFitsWarps(given.text, context.largestTile) : llvm::Error::success();
}

llvm::Error schedule(Context &context, llvm::ArrayRef<ast::Argument> arguments,
                     llvm::StringRef text) {
  llvm::SmallDenseSet<llvm::StringRef> named;
  const auto namesNewField = [&](const ast::Argument &argument) {
    return !argument.keyword.empty() && named.insert(argument.keyword).second;
  };
  if (!llvm::all_of(arguments, namesNewField) || std::exchange(context.header->hasSchedule, true))
    return context.error(text, Diag::ScheduleForm, {excerpt(text)});
  for (const ast::Argument &argument : arguments) {
    llvm::Expected<const support::ScheduleField &> field = findField(context, argument.keyword);
    if (!field)
      return field.takeError();
    const Operand given = KILN_TRY(evaluateOperand(context, *argument.value));
    KILN_TRY(setField(context, *field, given));
  }
  return llvm::Error::success();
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
