#include "kernels_dsl/frontend/Kernel.h"

#include "kernels_dsl/frontend/Module.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "kernels_dsl/frontend/check/Parameters.h"

#include "llvm/ADT/StringExtras.h"

namespace kiln::frontend {
namespace {

using support::DType;

constexpr int64_t kTrialSize = 256;

/// Evaluates extents and defaults with the checker, which needs no IR while all is constant.
class FormulaEvaluator {
public:
  FormulaEvaluator(const Kernel &kernel, const Specialization &specialization,
                   const Extents &extents)
      : context(kernel.module().mainFile(), specialization), frame(context, context.mainFile) {
    bindForFormulas(context, kernel, extents, tensors);
  }

  llvm::Expected<Operand> evaluate(const ast::Expr &formula) {
    return evaluateOperand(context, formula);
  }

  llvm::Expected<Constant> evaluateConstant(const ast::Expr &formula) {
    return toConstant(KILN_TRY(evaluate(formula)));
  }

  llvm::Expected<Constant> evaluateConstant(const ast::ConstDecl &constant) {
    Value value =
        KILN_TRY(frontend::evaluateConstant(context, context.mainFile, constant, constant.name));
    return toConstant({std::move(value), constant.name});
  }

  Context context;

private:
  llvm::Expected<Constant> toConstant(const Operand &result) {
    if (const bool *truth = result.value.as<bool>())
      return *truth;
    if (const double *number = result.value.as<double>())
      return *number;
    if (!result.value.isNumber())
      return wrongKind(context, result, "a number");
    return KILN_TRY(toInteger(context, result));
  }

  Frame frame;
  Tensors tensors;
};

DType dtypeOfConstant(const Constant &constant) {
  constexpr DType kTypes[] = {DType::Bool, DType::I64, DType::F64};
  return kTypes[constant.index()];
}

/// An integer may stand for a float, and 0 or 1 for a `bool`.
llvm::Error conform(llvm::StringRef name, Constant &constant, DType dtype) {
  const int64_t *integer = std::get_if<int64_t>(&constant);
  if (integer && dtype == DType::F64)
    constant = static_cast<double>(*integer);
  else if (integer && dtype == DType::Bool && (*integer == 0 || *integer == 1))
    constant = *integer == 1;
  if (dtypeOfConstant(constant) == dtype)
    return llvm::Error::success();
  return diagnoseRequest(Diag::GivenConstantType, {name, dtype, spell(valueOf(constant))});
}

Extents withTrialSizes(const Signature &signature, Extents extents) {
  for (const std::string &name : signature.extents)
    extents.emplace(name, kTrialSize);
  return extents;
}

/// Makes a constant that the caller gave conform to the value that it replaces, if that is known.
llvm::Error conformToDefault(const Kernel &kernel, const Specialization &specialization,
                             const ast::Expr &formula, llvm::StringRef name, Constant &constant) {
  FormulaEvaluator evaluator(kernel, specialization, withTrialSizes(kernel.signature(), {}));
  std::optional<Constant> original = llvm::expectedToOptional(evaluator.evaluateConstant(formula));
  return original ? conform(name, constant, dtypeOfConstant(*original)) : llvm::Error::success();
}

llvm::Error checkNames(const Kernel &kernel, const Specialization &given) {
  const Signature &signature = kernel.signature();
  llvm::SmallVector<llvm::StringRef> constants, types;
  for (const Parameter &parameter : signature.parameters)
    if (parameter.kind == Parameter::Kind::Const)
      constants.push_back(parameter.name);
  for (const TypeParameter &parameter : signature.typeParameters)
    types.push_back(parameter.name);
  for (const ast::ConstDecl &constant : kernel.module().mainFile().syntax.constants) {
    constants.push_back(constant.name);
    types.push_back(constant.name);
  }

  auto check = [&](auto &&names, llvm::ArrayRef<llvm::StringRef> known,
                   const char *kind) -> llvm::Error {
    for (const std::string &name : names)
      if (!llvm::is_contained(known, name))
        return diagnoseRequest(Diag::GivenUnknownName,
                               {signature.name, kind, name, suggest(name, known)});
    return llvm::Error::success();
  };
  KILN_TRY(check(llvm::make_first_range(given.constants), constants, "constant"));
  return check(llvm::make_first_range(given.types), types, "type parameter");
}

llvm::Error completeTypes(const Signature &signature, Specialization &given) {
  for (const TypeParameter &parameter : signature.typeParameters) {
    DType chosen = given.types.emplace(parameter.name, parameter.choices.front()).first->second;
    if (!llvm::is_contained(parameter.choices, chosen))
      return diagnoseRequest(
          Diag::GivenTypeNotAllowed,
          {parameter.name, chosen,
           llvm::join(llvm::map_range(parameter.choices, support::nameOf), ", ")});
  }
  return llvm::Error::success();
}

llvm::Error completeConstant(const Kernel &kernel, const Parameter &parameter,
                             Specialization &given, const Extents &extents) {
  auto entry = given.constants.find(parameter.name);
  if (entry == given.constants.end()) {
    if (!parameter.defaultValue)
      return diagnoseRequest(Diag::ConstantNotGiven, {parameter.name, kernel.signature().name});
    FormulaEvaluator evaluator(kernel, given, extents);
    Constant value = KILN_TRY(evaluator.evaluateConstant(*parameter.defaultValue->syntax));
    entry = given.constants.emplace(parameter.name, value).first;
  } else if (!parameter.dtype) {
    return conformToDefault(kernel, given, *parameter.defaultValue->syntax, parameter.name,
                            entry->second);
  }
  return parameter.dtype ? conform(parameter.name, entry->second, *parameter.dtype)
                         : llvm::Error::success();
}

} // namespace

llvm::Expected<Specialization> Kernel::complete(Specialization given,
                                                const Extents &extents) const {
  KILN_TRY(checkNames(*this, given));
  KILN_TRY(completeTypes(declared, given));
  for (auto &[name, constant] : given.constants)
    if (const ast::ConstDecl *original = owner->mainFile().findConstant(name);
        original && !declared.findParameter(name))
      KILN_TRY(conformToDefault(*this, given, *original->value, name, constant));
  for (const Parameter &parameter : declared.parameters)
    if (parameter.kind == Parameter::Kind::Const)
      KILN_TRY(completeConstant(*this, parameter, given, extents));
  return given;
}

llvm::Expected<Specialization> Kernel::completeForTrial(Specialization given,
                                                        Extents extents) const {
  for (const Parameter &parameter : declared.parameters) {
    if (parameter.kind != Parameter::Kind::Const || parameter.defaultValue)
      continue;
    given.constants.emplace(parameter.name, parameter.dtype == DType::I64   ? Constant(kTrialSize)
                                            : parameter.dtype == DType::F64 ? Constant(1.0)
                                                                            : Constant(false));
  }
  return complete(std::move(given), withTrialSizes(declared, std::move(extents)));
}

llvm::Expected<Constant> Kernel::constant(llvm::StringRef name,
                                          const Specialization &specialization) const {
  if (auto given = specialization.constants.find(name.str());
      given != specialization.constants.end())
    return given->second;
  const ast::ConstDecl *constant = owner->mainFile().findConstant(name);
  if (!constant)
    return diagnoseRequest(Diag::GivenUnknownName, {declared.name, "constant", name, ""});
  return FormulaEvaluator(*this, specialization, {}).evaluateConstant(*constant);
}

DType Kernel::dtypeOf(const Parameter &parameter, const Specialization &specialization) const {
  return parameter.dtype ? *parameter.dtype : specialization.types.at(parameter.typeParameter);
}

llvm::Expected<int64_t> Kernel::sizeOf(const Axis &axis, const Specialization &specialization,
                                       const Extents &extents) const {
  FormulaEvaluator evaluator(*this, specialization, extents);
  Operand size = KILN_TRY(evaluator.evaluate(*axis.formula.syntax));
  return toExtent(evaluator.context, size);
}

llvm::Expected<uint64_t> Kernel::defaultOf(const Parameter &scalar,
                                           const Specialization &specialization,
                                           const Extents &extents) const {
  FormulaEvaluator evaluator(*this, specialization, extents);
  Operand value = KILN_TRY(evaluator.evaluate(*scalar.defaultValue->syntax));
  DType dtype = dtypeOf(scalar, specialization);
  KILN_TRY(checkAdopts(evaluator.context, value, dtype));
  return castConstant(value.value, dtype).getZExtValue();
}

std::vector<support::Argument> Kernel::arguments(const Specialization &specialization) const {
  using Role = support::Argument::Role;
  std::vector<support::Argument> arguments;
  std::set<llvm::StringRef> mentioned;
  for (const Parameter &parameter : declared.parameters) {
    if (parameter.kind == Parameter::Kind::Const || !specialization.has(parameter))
      continue;
    if (parameter.kind == Parameter::Kind::Scalar) {
      arguments.push_back({Role::Scalar, parameter.name, 0, dtypeOf(parameter, specialization)});
      continue;
    }
    arguments.push_back({Role::Address, parameter.name});
    for (auto [index, axis] : llvm::enumerate(parameter.shape)) {
      arguments.push_back({Role::Stride, parameter.name, static_cast<unsigned>(index)});
      mentioned.insert(axis.formula.names.begin(), axis.formula.names.end());
    }
  }
  for (const std::string &name : declared.extents)
    if (mentioned.contains(name) || specialization.present.contains(name))
      arguments.push_back({Role::Extent, name});
  return arguments;
}

} // namespace kiln::frontend
