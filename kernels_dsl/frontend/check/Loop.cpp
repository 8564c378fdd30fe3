// `for` and `while`. A `range` is an `scf.for` unless something but its count can end it.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Branch.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Carried.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Range.h"
#include "kernels_dsl/frontend/check/Statement.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln::frontend {
namespace {

namespace scf = mlir::scf;
using ir::Predicate;
using ir::TileBuilder;
using support::DType;
using Guard = mlir::OpBuilder::InsertionGuard;
using BlockPtr = std::unique_ptr<mlir::Block>;

/// Each takes shared memory for all of the ways, up to 1 KB.
constexpr size_t kMaxSpreadScalars = 32;

/// `range(start, stop, step)`, or the same with `unroll` or `spread`.
struct Sequence {
  llvm::StringRef kind;
  Operand start;
  Operand stop;
  Operand step;
};

llvm::Expected<Sequence> evaluateSequence(Context &context, const ast::Expr &expr) {
  const auto *call = expr.as<ast::Call>();
  Operand callee;
  if (call)
    callee = KILN_TRY(evaluateOperand(context, *call->callee));
  static constexpr llvm::StringRef kKinds[] = {"range", "unroll", "spread"};
  const auto *kind = llvm::find_if(
      kKinds, [&](llvm::StringRef name) { return callee.value.isSame(findBuiltin(name)); });
  if (kind == std::end(kKinds) || call->arguments.empty() || call->arguments.size() > 3 ||
      !call->arguments.back().keyword.empty())
    return context.error(expr.text, Diag::NotASequence, {excerpt(expr.text)});

  std::array bounds = {Operand{Value::integer(0), expr.text}, Operand{},
                       Operand{Value::integer(1), expr.text}};
  size_t position = call->arguments.size() == 1 ? 1 : 0;
  for (const ast::Argument &argument : call->arguments)
    bounds[position++] = KILN_TRY(evaluateOperand(context, *argument.value));
  if (bounds[2].value.isSame(Value::integer(0)))
    return context.error(bounds[2].text, Diag::ZeroStep);
  return Sequence{*kind, bounds[0], bounds[1], bounds[2]};
}

llvm::Error unroll(Loop &loop, llvm::StringRef counter, const Sequence &sequence) {
  Context &context = loop.context;
  Scope &scope = context.scope();
  int64_t index = KILN_TRY(toInteger(context, sequence.start));
  int64_t stop = KILN_TRY(toInteger(context, sequence.stop));
  int64_t step = KILN_TRY(toInteger(context, sequence.step));
  auto iterate = [&] {
    scope.assign(counter, Value::integer(index));
    return loop.iterate();
  };
  auto iterateUnlessBroken = [&] {
    return branch(context, loop.place, Value(scope[loop.unbroken].value), iterate, doNothing);
  };
  while ((step > 0 ? index < stop : index > stop) && scope.known(loop.unbroken) != false &&
         scope.known(Scope::kStaying) != false) {
    KILN_TRY(unlessJumped(context, loop.place, Scope::kStaying, iterateUnlessBroken));
    if (llvm::AddOverflow(index, step, index))
      break;
  }
  return llvm::Error::success();
}

/// Gives `block` an argument for each of `values` that it has none for yet.
void completeArguments(mlir::Block &block, mlir::ValueRange values, mlir::Location location) {
  for (mlir::Value value : values.drop_front(block.getNumArguments()))
    block.addArgument(value.getType(), location);
}

/// `test` ends by computing `condition`, and `body` by computing `next`.
llvm::SmallVector<mlir::Value> emitWhile(TileBuilder &builder, mlir::ValueRange initial,
                                         BlockPtr test, mlir::Value condition, BlockPtr body,
                                         mlir::ValueRange next) {
  auto op = scf::WhileOp::create(builder, initial.getTypes(), initial);
  Guard guard(builder);
  builder.setInsertionPointToEnd(test.get());
  scf::ConditionOp::create(builder, condition, test->getArguments());
  completeArguments(*body, initial, builder.getLoc());
  builder.setInsertionPointToEnd(body.get());
  scf::YieldOp::create(builder, next);
  op.getBefore().push_back(test.release());
  op.getAfter().push_back(body.release());
  return op.getResults();
}

/// A counted loop that may end early. It carries its index first, and whether to go on last.
void emitBreakableFor(TileBuilder &builder, const Count &count, Carried &carried, BlockPtr body) {
  llvm::SmallVector<mlir::Value> initial{count.start}, next;
  initial.append(carried.initial);
  initial.push_back(builder.compare(Predicate::Lt, count.start, count.stop));
  {
    Guard guard(builder);
    builder.setInsertionPointToEnd(body.get());
    mlir::Value index = body->getArgument(0);
    // Unlike `index + step < stop`, this cannot wrap.
    mlir::Value hasNext =
        builder.compare(Predicate::Gt, builder.cast(builder.sub(count.stop, index), DType::U64),
                        builder.cast(count.step, DType::U64));
    next.push_back(builder.add(index, count.step));
    next.append(carried.next);
    next.push_back(builder.bitAnd(carried.again, hasNext));
  }
  auto test = std::make_unique<mlir::Block>();
  completeArguments(*test, initial, builder.getLoc());
  mlir::Value goesOn = test->getArguments().back();
  auto results = emitWhile(builder, initial, std::move(test), goesOn, std::move(body), next);
  carried.finish(llvm::ArrayRef(results).drop_front());
}

void emitFor(TileBuilder &builder, const Count &count, Carried &carried, BlockPtr body) {
  auto op = scf::ForOp::create(builder, count.start, count.stop, count.step, carried.initial);
  op.getBody()->erase();
  op.getRegion().push_back(body.release());
  Guard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(builder, carried.next);
  carried.finish(llvm::to_vector_of<mlir::Value>(op.getResults()));
}

/// Checks the body of a loop over `range`, in a block that takes the counter and what is carried.
llvm::Expected<BlockPtr> checkBody(Loop &loop, llvm::StringRef counter, const Range &range,
                                   Carried &carried) {
  TileBuilder &builder = *loop.context.builder;
  auto body = std::make_unique<mlir::Block>();
  KILN_TRY(checkInBlock(loop.context, loop.place, *body, [&] {
    mlir::Value index = body->addArgument(builder.getI64Type(), builder.getLoc());
    carried.bindTo(*body);
    loop.context.scope().assign(counter, range.variableAt(builder, index));
    return carried.iterate();
  }));
  return body;
}

llvm::Error emitRange(Loop &loop, llvm::StringRef counter, const Sequence &sequence) {
  Context &context = loop.context;
  KILN_TRY(context.needRunTime(loop.place));
  TileBuilder &builder = *context.builder;
  context.moveTo(loop.place);
  const Range range = KILN_TRY(Range::emit(context, sequence.start, sequence.stop, sequence.step));

  auto carried = std::make_unique<Carried>(loop);
  BlockPtr body = KILN_TRY(checkBody(loop, counter, range, *carried));
  (carried->again ? emitBreakableFor : emitFor)(builder, range.count(), *carried, std::move(body));
  return llvm::Error::success();
}

/// Only scalars can pass between the teams that share a spread loop.
llvm::Error checkSpreadable(const Loop &loop) {
  llvm::SmallVector<mlir::Value> carried;
  for (const Loop::Variable &variable : loop.variables) {
    const size_t first = carried.size();
    appendTyped(loop.context.scope()[variable.slot].value, carried);
    if (llvm::any_of(llvm::drop_begin(carried, first), ir::isTile))
      return loop.context.error(variable.name, Diag::SpreadCarriesTile, {variable.name});
  }
  return llvm::Error::success();
}

llvm::Error emitSpread(Loop &loop, llvm::StringRef counter, const Sequence &sequence) {
  Context &context = loop.context;
  KILN_TRY(context.needBody(loop.place));
  KILN_TRY(checkSpreadable(loop));
  TileBuilder &builder = *context.builder;
  context.moveTo(loop.place);
  const Range range =
      KILN_TRY(Range::emit(context, sequence.start, sequence.stop, sequence.step)).counted(builder);

  auto carried = std::make_unique<Carried>(loop, Carried::Results::AreTiles);
  if (carried->initial.size() > kMaxSpreadScalars)
    return context.error(loop.place, Diag::SpreadCarriesTooMany,
                         {carried->initial.size(), kMaxSpreadScalars});
  BlockPtr body = KILN_TRY(checkBody(loop, counter, range, *carried));
  if (carried->again)
    return context.error(loop.place, Diag::SpreadEndsEarly);
  if (body->walk([](ir::SpreadOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted())
    return context.error(loop.place, Diag::SpreadWithinSpread);

  llvm::SmallVector<mlir::Type> types;
  for (mlir::Value value : carried->initial)
    types.push_back(ir::TileType::get(support::kWays, value.getType()));
  auto op = ir::SpreadOp::create(builder, types, range.count().stop, carried->initial);
  op.getRegion().push_back(body.release());
  Guard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  ir::YieldOp::create(builder, carried->next);
  carried->finish(llvm::to_vector_of<mlir::Value>(op.getResults()));
  return llvm::Error::success();
}

/// Moves what `test` computes under an `scf.if`, so that it does not run after a jump.
mlir::Value testOnlyIf(TileBuilder &builder, mlir::Block &test, mlir::Value goesOn,
                       mlir::Value condition) {
  Guard guard(builder);
  builder.setInsertionPointToStart(&test);
  auto op = scf::IfOp::create(builder, builder.getI1Type(), goesOn, /*withElseRegion=*/true);
  op.thenBlock()->getOperations().splice(op.thenBlock()->end(), test.getOperations(),
                                         std::next(op->getIterator()), test.end());
  builder.setInsertionPointToEnd(op.thenBlock());
  scf::YieldOp::create(builder, condition);
  builder.setInsertionPointToEnd(op.elseBlock());
  scf::YieldOp::create(builder, builder.constant(DType::Bool, 0));
  return op.getResult(0);
}

} // namespace

llvm::Error execute(Context &context, const ast::For &node, llvm::StringRef text) {
  Sequence sequence = KILN_TRY(evaluateSequence(context, *node.sequence));
  Loop loop(context, text, node.body, node.variable);
  if (sequence.kind == "unroll")
    return unroll(loop, node.variable, sequence);
  return (sequence.kind == "spread" ? emitSpread : emitRange)(loop, node.variable, sequence);
}

llvm::Error execute(Context &context, const ast::While &node, llvm::StringRef text) {
  KILN_TRY(context.needRunTime(text));
  TileBuilder &builder = *context.builder;
  Loop loop(context, text, node.body, {});
  context.moveTo(text);
  auto carried = std::make_unique<Carried>(loop);

  auto test = std::make_unique<mlir::Block>(), body = std::make_unique<mlir::Block>();
  Value condition;
  KILN_TRY(checkInBlock(context, text, *test, [&]() -> llvm::Error {
    carried->bindTo(*test);
    condition = KILN_TRY(evaluateCondition(context, *node.condition));
    return llvm::Error::success();
  }));
  if (condition.isSame(false))
    return llvm::Error::success();
  KILN_TRY(checkInBlock(context, text, *body, [&] {
    carried->bindTo(*body);
    return carried->iterate();
  }));
  bool onlyReturns = condition.isSame(true) && !loop.hasBreak;
  if (onlyReturns && !carried->mayReturn)
    return context.error(node.condition->text, Diag::EndlessLoop, {excerpt(node.condition->text)});

  mlir::Value holds = condition.typed();
  if (carried->again) {
    carried->initial.push_back(builder.constant(DType::Bool, 1));
    carried->next.push_back(carried->again);
    completeArguments(*test, carried->initial, builder.getLoc());
    mlir::Value goesOn = test->getArguments().back();
    holds = holds ? testOnlyIf(builder, *test, goesOn, holds) : goesOn;
  }
  carried->finish(
      emitWhile(builder, carried->initial, std::move(test), holds, std::move(body), carried->next));
  if (onlyReturns)
    for (Slot flag : {Scope::kStaying, Scope::kRunning})
      context.scope().set(flag, Value(false));
  return llvm::Error::success();
}

} // namespace kiln::frontend
