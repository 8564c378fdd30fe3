// Calls: casts, records, built-in functions, and defs, which are inlined.

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Builtin.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Statement.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln::frontend {
namespace {

struct Formal {
  llvm::StringRef name;
  bool isOptional;
};

/// One for each parameter. Where none was given, it is null.
using Matched = llvm::SmallVector<const Operand *, 4>;

/// `unknown` is the error for a keyword that none of `formals` has.
llvm::Expected<Matched> match(Context &context, llvm::StringRef name,
                              llvm::ArrayRef<Formal> formals,
                              llvm::ArrayRef<CallArgument> arguments, llvm::StringRef text,
                              Diag unknown = Diag::UnknownKeyword) {
  llvm::SmallVector<llvm::StringRef> names;
  for (const Formal &formal : formals)
    names.push_back(formal.name);
  auto usage = [&] { return spellCall(name, names); };
  // A record may have thousands of fields, too many to search for each keyword.
  llvm::SmallDenseMap<llvm::StringRef, size_t, 8> byName;
  if (!arguments.empty() && !arguments.back().keyword.empty())
    for (auto [index, formal] : llvm::enumerate(names))
      byName.try_emplace(formal, index);

  Matched matched(formals.size());
  for (auto [position, argument] : llvm::enumerate(arguments)) {
    llvm::StringRef keyword = argument.keyword;
    size_t index = keyword.empty() ? position : byName.lookup_or(keyword, formals.size());
    if (index >= formals.size() && keyword.empty())
      return context.error(argument.operand.text, Diag::TooManyArguments,
                           {arguments.size(), usage(), formals.size()});
    if (index >= formals.size())
      return context.error(keyword, unknown, {usage(), keyword, suggest(keyword, names)});
    if (matched[index])
      return context.error(keyword, Diag::RepeatedArgument, {keyword});
    matched[index] = &argument.operand;
  }
  for (auto [formal, operand] : llvm::zip(formals, matched))
    if (!operand && !formal.isOptional)
      return context.error(text, Diag::MissingArgument, {usage(), formal.name});
  return matched;
}

llvm::Expected<Value> makeRecord(Context &context, const ast::RecordDecl &record,
                                 llvm::ArrayRef<CallArgument> arguments, llvm::StringRef text) {
  llvm::SmallVector<Formal> formals;
  for (llvm::StringRef field : record.fields)
    formals.push_back({field, false});
  Values items;
  for (const Operand *operand :
       KILN_TRY(match(context, record.name, formals, arguments, text, Diag::UnknownField)))
    items.push_back(operand->value);
  return makeTuple(context, text, std::move(items), &record);
}

llvm::Expected<Value> cast(Context &context, const Operand &callee,
                           llvm::ArrayRef<CallArgument> arguments, llvm::StringRef text) {
  support::DType dtype = *callee.value.as<support::DType>();
  const Operand &operand =
      *KILN_TRY(match(context, callee.text, {{"v", false}}, arguments, text))[0];
  KILN_TRY(context.needRunTime(text));
  if (operand.value.isNumber())
    return emitConstant(context, operand.value, dtype);
  return context.builder->cast(KILN_TRY(toTyped(context, operand)), dtype);
}

llvm::Expected<Value> callBuiltin(Context &context, const Builtin &builtin, llvm::StringRef name,
                                  llvm::ArrayRef<CallArgument> arguments, llvm::StringRef text) {
  llvm::SmallVector<Formal> formals;
  if (builtin.parameters == Builtin::kAnyNumber) {
    formals.assign(arguments.size(), {"v", true});
  } else {
    for (llvm::StringRef formal : llvm::split(builtin.parameters, ' '))
      formals.push_back({formal.rtrim('?'), formal.ends_with("?")});
  }
  BuiltinCall call{context, name, text, {}};
  for (const Operand *operand : KILN_TRY(match(context, builtin.name, formals, arguments, text)))
    call.arguments.push_back(operand ? *operand : Operand{{}, text});
  // To most of them, `None` stands for an argument that was left out.
  if (builtin.name != "has" && builtin.name != "len")
    for (const CallArgument &argument : arguments)
      KILN_TRY(checkHasResult(context, argument.operand));
  return builtin.handler(call);
}

llvm::Error checkCallChain(Context &context, const ast::DefDecl &def, llvm::StringRef text) {
  unsigned length = 0;
  for (const Frame *frame = context.frame; frame; frame = frame->caller, ++length)
    if (frame->def == &def)
      return context.error(text, Diag::Recursion, {def.name});
  if (length > kMaxNesting)
    return context.error(text, Diag::CallsTooDeep, {kMaxNesting});
  return llvm::Error::success();
}

llvm::Expected<Binding> runDef(Context &context, const Function &function, const Matched &matched,
                               llvm::StringRef text) {
  const ast::DefDecl &def = *function.syntax;
  Frame frame(context, *function.file, &def, text);
  KILN_TRY(context.spend(def.name, def.parameters.size()));
  // Defaults see the file's names, and not the other parameters.
  Values values;
  for (auto [parameter, operand] : llvm::zip(def.parameters, matched)) {
    if (operand)
      values.push_back(operand->value);
    else
      values.push_back(KILN_TRY(evaluateOperand(context, *parameter.defaultValue)).value);
  }
  for (auto [parameter, value] : llvm::zip(def.parameters, values))
    frame.scope.assign(parameter.name, std::move(value));
  KILN_TRY(executeBlock(context, def.body, [&] { leaveFunction(frame.scope, Value()); }));
  return frame.scope[Scope::kReturned];
}

llvm::Expected<Value> callDef(Context &context, const Function &function,
                              llvm::ArrayRef<CallArgument> arguments, llvm::StringRef text) {
  const ast::DefDecl &def = *function.syntax;
  KILN_TRY(checkCallChain(context, def, text));
  llvm::SmallVector<Formal> formals;
  for (const ast::DefParameter &parameter : def.parameters)
    formals.push_back({parameter.name, parameter.defaultValue != nullptr});
  Matched matched = KILN_TRY(match(context, def.name, formals, arguments, text));

  Binding result = KILN_TRY(runDef(context, function, matched, text));
  if (result.fault)
    return context.error(text, Diag::ReturnsDiffer,
                         {def.name, describe(result.fault->first), describe(result.fault->second)});
  return def.returnsValue ? std::move(result.value) : emptyResultOf(def);
}

} // namespace

Value emptyResultOf(const ast::DefDecl &def) {
  return None{def.returnsValue ? llvm::StringRef() : def.name};
}

llvm::Expected<Value> call(Context &context, const Operand &callee,
                           llvm::ArrayRef<CallArgument> arguments, llvm::StringRef text) {
  if (const auto *function = callee.value.as<Function>())
    return callDef(context, *function, arguments, text);
  if (const auto *record = callee.value.as<const ast::RecordDecl *>())
    return makeRecord(context, **record, arguments, text);
  context.moveTo(text);
  if (const auto *builtin = callee.value.as<const Builtin *>())
    return callBuiltin(context, **builtin, callee.text, arguments, text);
  if (callee.value.as<support::DType>())
    return cast(context, callee, arguments, text);
  if (findBuiltin(callee.text))
    return context.error(callee.text, Diag::ShadowedBuiltin, {callee.text, describe(callee.value)});
  return wrongKind(context, callee, "a function or a type");
}

llvm::Expected<Value> evaluate(Context &context, const ast::Call &node, llvm::StringRef text) {
  Operand callee = KILN_TRY(evaluateOperand(context, *node.callee));
  std::vector<CallArgument> arguments;
  arguments.reserve(node.arguments.size());
  for (const ast::Argument &argument : node.arguments) {
    Operand operand = KILN_TRY(evaluateOperand(context, *argument.value));
    arguments.push_back({argument.keyword, std::move(operand)});
  }
  return call(context, callee, arguments, text);
}

} // namespace kiln::frontend
