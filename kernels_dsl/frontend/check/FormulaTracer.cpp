#include "kernels_dsl/frontend/check/FormulaTracer.h"

#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"

#include "llvm/Support/SaveAndRestore.h"

#include <utility>

namespace kiln::frontend {
namespace {

using ast::Operator;
using support::DType;

const Value *known(const Term &term) { return std::get_if<Value>(&term); }

/// Whether a term is known to be `truth`.
bool is(const Term &term, bool truth) { return known(term) && known(term)->isSame(truth); }

} // namespace

llvm::Expected<Register> toRegister(FormulaBuilder &builder, const Term &term) {
  const Value *value = known(term);
  if (!value)
    return std::get<Register>(term);
  if (const bool *truth = value->as<bool>())
    return builder.constant(DType::Bool, llvm::APInt(1, *truth));
  if (const double *real = value->as<double>())
    return builder.constant(DType::F64, llvm::APInt::doubleToBits(*real));
  if (const auto *integer = value->as<llvm::APInt>(); integer && integer->isSignedIntN(64))
    return builder.constant(DType::I64, *integer);
  return beyondSteps();
}

bool FormulaTracer::isOpen(const ast::Expr &expr) const {
  bool found = false;
  ast::forEachName(expr, ast::Names::All, [&](llvm::StringRef name) {
    auto entry = variables.find(name);
    found |= entry != variables.end() && (!entry->second || !known(*entry->second));
  });
  return found;
}

llvm::Expected<Term> FormulaTracer::evaluateKnown(const ast::Expr &expr) {
  if (context.frame->def) {
    Scope &scope = context.scope();
    ast::forEachName(expr, ast::Names::All, [&](llvm::StringRef name) {
      auto entry = variables.find(name);
      scope.set(scope.slotOf(name),
                entry == variables.end() ? Binding() : Binding(*known(*entry->second)));
    });
  }
  return KILN_TRY(evaluateOperand(context, expr)).value;
}

llvm::Expected<Term> FormulaTracer::trace(const ast::Expr &expr) {
  if (!isOpen(expr))
    return evaluateKnown(expr);
  llvm::SaveAndRestore level(context.depth);
  KILN_TRY(context.descend(expr.text));
  if (builder.isTooLong())
    return beyondSteps();

  if (const auto *name = expr.as<ast::Name>(); name && variables[name->name])
    return *variables[name->name];
  if (const auto *unary = expr.as<ast::Unary>())
    return builder.unary(unary->op,
                         KILN_TRY(toRegister(builder, KILN_TRY(trace(*unary->operand)))));
  if (const auto *chain = expr.as<ast::Chain>())
    return traceChain(*chain);
  if (const auto *call = expr.as<ast::Call>())
    return traceCall(*call, expr.text);
  if (const auto *choice = expr.as<ast::Conditional>())
    return choose(
        KILN_TRY(traceCondition(*choice->condition)), [&] { return trace(*choice->ifTrue); },
        [&] { return trace(*choice->ifFalse); });
  return beyondSteps();
}

llvm::Expected<Term> FormulaTracer::traceCondition(const ast::Expr &expr) {
  Term term = KILN_TRY(trace(expr));
  if (known(term) ? !known(term)->as<bool>() : std::get<Register>(term).dtype != DType::Bool)
    return beyondSteps();
  return term;
}

llvm::Expected<Term> FormulaTracer::traceChain(const ast::Chain &chain) {
  const Operator first = chain.links.front().op;
  Term result =
      KILN_TRY(ast::isLogical(first) ? traceCondition(*chain.first) : trace(*chain.first));
  if (ast::isComparison(first))
    return traceComparisons(*chain.first, result, chain.links);
  for (const ast::Link &link : chain.links) {
    auto decided = [&] { return Term(Value(link.op == Operator::Or)); };
    auto next = [&] { return traceCondition(*link.operand); };
    if (link.op == Operator::Or)
      result = KILN_TRY(choose(result, decided, next));
    else if (link.op == Operator::And)
      result = KILN_TRY(choose(result, next, decided));
    else
      result = KILN_TRY(apply(*chain.first, link, result, KILN_TRY(trace(*link.operand))));
  }
  return result;
}

/// `a < b < c` is `a < b and b < c`.
llvm::Expected<Term> FormulaTracer::traceComparisons(const ast::Expr &syntax, const Term &left,
                                                     llvm::ArrayRef<ast::Link> links) {
  llvm::SaveAndRestore level(context.depth);
  KILN_TRY(context.descend(links.front().symbol));
  const Term right = KILN_TRY(trace(*links.front().operand));
  Term holds = KILN_TRY(apply(syntax, links.front(), left, right));
  if (links.size() == 1)
    return holds;
  return choose(
      holds, [&] { return traceComparisons(*links.front().operand, right, links.drop_front()); },
      [] { return Term(Value(false)); });
}

/// `first` is the syntax with which `a` starts.
llvm::Expected<Term> FormulaTracer::apply(const ast::Expr &first, const ast::Link &link,
                                          const Term &a, const Term &b) {
  const Value *right = known(b);
  if (known(a) && right) {
    const Operand lhs = {*known(a), first.text}, rhs = {*right, link.operand->text};
    return ast::isComparison(link.op) ? compare(context, first, link, lhs, rhs)
                                      : applyOperator(context, link, lhs, rhs);
  }
  if ((link.op == Operator::Is || link.op == Operator::IsNot) && right && right->isNone())
    return Value(link.op == Operator::IsNot);

  const Register left = KILN_TRY(toRegister(builder, a));
  if ((link.op == Operator::In || link.op == Operator::NotIn) && right && right->asTuple()) {
    Register found = builder.opposite({});
    for (const Value &item : *right->asTuple())
      found = builder.either(found, KILN_TRY(builder.binary(Operator::Equal, left,
                                                            KILN_TRY(toRegister(builder, item)))));
    return link.op == Operator::In ? found : builder.opposite(found);
  }
  return builder.binary(link.op, left, KILN_TRY(toRegister(builder, b)));
}

llvm::Expected<Term> FormulaTracer::choose(const Term &condition, Side ifTrue, Side ifFalse) {
  if (known(condition))
    return is(condition, true) ? ifTrue() : ifFalse();
  const Register taken = std::get<Register>(condition);
  llvm::SaveAndRestore outer(builder.path);
  builder.path = builder.both(outer.get(), taken);
  const Term first = KILN_TRY(ifTrue());
  builder.path = builder.both(outer.get(), builder.opposite(taken));
  return merge(taken, first, KILN_TRY(ifFalse()));
}

llvm::Expected<Term> FormulaTracer::merge(Register condition, const Term &ifTrue,
                                          const Term &ifFalse) {
  if (known(ifTrue) && known(ifFalse) && known(ifTrue)->isSame(*known(ifFalse)))
    return ifTrue;
  const Register first = KILN_TRY(toRegister(builder, ifTrue));
  const Register second = KILN_TRY(toRegister(builder, ifFalse));
  return first == second ? first : builder.select(condition, first, second);
}

llvm::Expected<Term> FormulaTracer::traceCall(const ast::Call &call, llvm::StringRef text) {
  const Term callee = KILN_TRY(trace(*call.callee));
  llvm::SmallVector<Term, 3> arguments;
  for (const ast::Argument &argument : call.arguments)
    arguments.push_back(KILN_TRY(trace(*argument.value)));
  if (const auto *function = known(callee) ? known(callee)->as<Function>() : nullptr)
    return inlineDef(*function, call, arguments, text);

  const auto *builtin = known(callee) ? known(callee)->as<const Builtin *>() : nullptr;
  if (!builtin || llvm::any_of(call.arguments, [](auto &given) { return !given.keyword.empty(); }))
    return beyondSteps();
  llvm::SmallVector<Register, 3> registers;
  for (const Term &argument : arguments)
    registers.push_back(KILN_TRY(toRegister(builder, argument)));
  if ((*builtin)->name == "has" && registers.size() == 1)
    return Value(true);
  return builder.call((*builtin)->name, registers);
}

llvm::Expected<Term> FormulaTracer::inlineDef(const Function &function, const ast::Call &call,
                                              llvm::ArrayRef<Term> arguments,
                                              llvm::StringRef text) {
  const ast::DefDecl &def = *function.syntax;
  unsigned callers = 0;
  for (const Frame *frame = context.frame; frame; frame = frame->caller)
    if (frame->def == &def || ++callers > kMaxNesting)
      return beyondSteps();

  Variables locals;
  for (auto [position, argument] : llvm::enumerate(call.arguments)) {
    llvm::StringRef name = argument.keyword;
    if (name.empty() && position < def.parameters.size())
      name = def.parameters[position].name;
    auto isNamed = [&](const ast::DefParameter &parameter) { return parameter.name == name; };
    if (llvm::none_of(def.parameters, isNamed) || !locals.emplace(name, arguments[position]).second)
      return beyondSteps();
  }

  Frame frame(context, *function.file, &def, text);
  llvm::SaveAndRestore callersVariables(variables, {});
  for (const ast::DefParameter &parameter : def.parameters) {
    if (locals.contains(parameter.name))
      continue;
    if (!parameter.defaultValue)
      return beyondSteps();
    locals.emplace(parameter.name, KILN_TRY(trace(*parameter.defaultValue)));
  }
  variables = std::move(locals);

  const llvm::SaveAndRestore callersPath(builder.path);
  Activation activation;
  KILN_TRY(run(def.body, activation));
  if (!activation.result)
    return emptyResultOf(def);
  if (!activation.hasReturned)
    return beyondSteps();
  return *activation.result;
}

llvm::Error FormulaTracer::run(const ast::Block &block, Activation &activation) {
  for (const ast::Stmt &statement : block)
    if (!activation.hasReturned)
      KILN_TRY(run(statement, activation));
  return llvm::Error::success();
}

llvm::Error FormulaTracer::run(const ast::Stmt &statement, Activation &activation) {
  llvm::SaveAndRestore level(context.depth);
  KILN_TRY(context.descend(statement.text));
  if (const auto *assign = statement.as<ast::Assign>()) {
    const Term value = KILN_TRY(trace(*assign->value));
    for (const ast::ExprPtr &target : assign->targets) {
      if (!target->as<ast::Name>())
        return beyondSteps();
      variables[target->as<ast::Name>()->name] = value;
    }
    return llvm::Error::success();
  }
  if (const auto *leave = statement.as<ast::Return>(); leave && leave->value) {
    Term value = KILN_TRY(trace(*leave->value));
    activation = {activation.result ? KILN_TRY(merge(builder.path, value, *activation.result))
                                    : std::move(value),
                  true};
    return llvm::Error::success();
  }
  if (const auto *claim = statement.as<ast::Assert>(); claim && !claim->isRequire) {
    builder.require(KILN_TRY(toRegister(builder, KILN_TRY(traceCondition(*claim->condition)))));
    if (!claim->message)
      return llvm::Error::success();
    const Term message = KILN_TRY(trace(*claim->message));
    return known(message) && known(message)->as<llvm::StringRef>() ? llvm::Error::success()
                                                                   : beyondSteps();
  }
  if (const auto *choice = statement.as<ast::If>())
    return runBranches(choice->branches, choice->otherwise, activation);
  if (const auto *loop = statement.as<ast::For>())
    return runLoop(*loop, activation);
  if (const auto *evaluated = statement.as<ast::Evaluate>())
    return trace(*evaluated->value).takeError();
  return statement.as<ast::Pass>() ? llvm::Error::success() : beyondSteps();
}

llvm::Error FormulaTracer::runBranches(llvm::ArrayRef<ast::Branch> branches,
                                       const ast::Block &otherwise, Activation &activation) {
  if (branches.empty())
    return run(otherwise, activation);
  const ast::Branch &first = branches.consume_front();
  llvm::SaveAndRestore level(context.depth);
  KILN_TRY(context.descend(first.condition->text));
  const Term condition = KILN_TRY(traceCondition(*first.condition));
  if (known(condition))
    return is(condition, true) ? run(first.body, activation)
                               : runBranches(branches, otherwise, activation);

  const Register taken = std::get<Register>(condition);
  const Register outer = builder.path;
  Variables before = variables;
  builder.path = builder.both(outer, taken);
  KILN_TRY(run(first.body, activation));
  const bool firstReturned = std::exchange(activation.hasReturned, false);
  Variables afterFirst = std::exchange(variables, std::move(before));
  const Register firstPath =
      std::exchange(builder.path, builder.both(outer, builder.opposite(taken)));
  KILN_TRY(runBranches(branches, otherwise, activation));

  // What follows runs on the sides that have not returned.
  if (firstReturned)
    return llvm::Error::success();
  if (std::exchange(activation.hasReturned, false)) {
    variables = std::move(afterFirst);
    builder.path = firstPath;
  } else {
    variables = merge(taken, std::move(afterFirst), std::move(variables));
    builder.path = activation.result ? builder.either(firstPath, builder.path) : outer;
  }
  return llvm::Error::success();
}

FormulaTracer::Variables FormulaTracer::merge(Register condition, Variables ifTrue,
                                              Variables ifFalse) {
  for (const auto &entry : ifFalse)
    ifTrue.try_emplace(entry.first);
  for (auto &[name, value] : ifTrue) {
    const std::optional<Term> &other = ifFalse[name];
    value =
        value && other ? llvm::expectedToOptional(merge(condition, *value, *other)) : std::nullopt;
  }
  return ifTrue;
}

llvm::Error FormulaTracer::runLoop(const ast::For &loop, Activation &activation) {
  const auto *call = loop.sequence->as<ast::Call>();
  if (!call || isOpen(*loop.sequence) || call->arguments.empty() || call->arguments.size() > 3 ||
      !call->arguments.back().keyword.empty() ||
      !known(KILN_TRY(evaluateKnown(*call->callee)))->isSame(findBuiltin("unroll")))
    return beyondSteps();
  std::array<int64_t, 3> bounds = {0, 0, 1};
  size_t position = call->arguments.size() == 1 ? 1 : 0;
  for (const ast::Argument &argument : call->arguments) {
    const Term bound = KILN_TRY(evaluateKnown(*argument.value));
    bounds[position++] = KILN_TRY(toInteger(context, {*known(bound), argument.value->text}));
  }

  auto [index, stop, step] = bounds;
  if (step == 0)
    return beyondSteps();
  while ((step > 0 ? index < stop : index > stop) && !activation.hasReturned) {
    variables[loop.variable] = Value::integer(index);
    KILN_TRY(run(loop.body, activation));
    if (builder.isTooLong() || llvm::AddOverflow(index, step, index))
      return beyondSteps();
  }
  variables[loop.variable] = std::nullopt;
  return llvm::Error::success();
}

} // namespace kiln::frontend
