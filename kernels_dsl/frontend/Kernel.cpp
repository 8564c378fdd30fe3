#include "kernels_dsl/frontend/Kernel.h"

#include "kernels_dsl/frontend/Module.h"
#include "kernels_dsl/frontend/Parameters.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Expression.h"
#include "kernels_dsl/frontend/check/Fold.h"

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

  llvm::Expected<Value> evaluate(const ast::ConstDecl &constant) {
    return frontend::evaluateConstant(context, context.mainFile, constant, constant.name);
  }

  llvm::Expected<Constant> evaluateConstant(const ast::ConstDecl &constant) {
    return toConstant({KILN_TRY(evaluate(constant)), constant.name});
  }

  llvm::Expected<Constant> toConstant(const Operand &result) {
    if (const bool *truth = result.value.as<bool>())
      return *truth;
    if (const double *number = result.value.as<double>())
      return *number;
    if (!result.value.isNumber())
      return wrongKind(context, result, "a number");
    return KILN_TRY(toInteger(context, result));
  }

  Context context;

private:
  Frame frame;
  Tensors tensors;
};

llvm::Error conform(llvm::StringRef name, Constant &constant, DType dtype) {
  const std::optional<Constant> converted = support::conformed(constant, dtype);
  if (!converted)
    return diagnoseRequest(Diag::GivenConstantType, {name, dtype, spell(valueOf(constant))});
  constant = *converted;
  return llvm::Error::success();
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
  return original ? conform(name, constant, support::typeOf(*original)) : llvm::Error::success();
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

llvm::Expected<Constant> defaultOfConstant(const Kernel &kernel, const Parameter &parameter,
                                           const Specialization &specialization,
                                           const Extents &extents) {
  FormulaEvaluator evaluator(kernel, specialization, extents);
  Constant value = KILN_TRY(evaluator.evaluateConstant(*kernel.syntaxOf(parameter).defaultValue));
  if (parameter.dtype)
    KILN_TRY(conform(parameter.name, value, *parameter.dtype));
  return value;
}

/// A parameter with no declared type has that of its default, which may read earlier defaults.
llvm::Error conformParameters(const Kernel &kernel, Specialization &given) {
  Specialization trial = given;
  llvm::SmallVector<const Parameter *> defaulted;
  for (const Parameter &parameter : kernel.signature().parameters) {
    if (parameter.kind != Parameter::Kind::Const)
      continue;
    auto entry = given.constants.find(parameter.name);
    if (entry == given.constants.end()) {
      if (!parameter.defaultValue)
        return diagnoseRequest(Diag::ConstantNotGiven, {parameter.name, kernel.signature().name});
      defaulted.push_back(&parameter);
      continue;
    }
    if (parameter.dtype) {
      KILN_TRY(conform(parameter.name, entry->second, *parameter.dtype));
    } else {
      for (const Parameter *earlier : std::exchange(defaulted, {}))
        if (std::optional<Constant> value = llvm::expectedToOptional(
                defaultOfConstant(kernel, *earlier, trial, withTrialSizes(kernel.signature(), {}))))
          trial.constants.emplace(earlier->name, *value);
      KILN_TRY(conformToDefault(kernel, trial, *kernel.syntaxOf(parameter).defaultValue,
                                parameter.name, entry->second));
    }
    trial.constants[parameter.name] = entry->second;
  }
  return llvm::Error::success();
}

} // namespace

const ast::KernelParameter &Kernel::syntaxOf(const Parameter &parameter) const {
  return declaration->parameters[declared.indexOf(parameter)];
}

llvm::Expected<Specialization> Kernel::accept(Specialization given) const {
  KILN_TRY(checkNames(*this, given));
  KILN_TRY(completeTypes(declared, given));
  for (auto &[name, constant] : given.constants)
    if (const ast::ConstDecl *original = owner->mainFile().findConstant(name);
        original && !declared.findParameter(name))
      KILN_TRY(conformToDefault(*this, given, *original->value, name, constant));
  KILN_TRY(conformParameters(*this, given));
  return given;
}

llvm::Expected<Specialization> Kernel::complete(Specialization given,
                                                const Extents &extents) const {
  Specialization chosen = KILN_TRY(accept(std::move(given)));
  for (const Parameter &parameter : declared.parameters) {
    if (parameter.kind != Parameter::Kind::Const)
      continue;
    const Constant value = KILN_TRY(constant(parameter.name, chosen, extents));
    chosen.constants.emplace(parameter.name, value);
  }
  return chosen;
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
                                          const Specialization &specialization,
                                          const Extents &extents) const {
  if (auto given = specialization.constants.find(name.str());
      given != specialization.constants.end())
    return given->second;
  if (const Parameter *parameter = declared.findParameter(name);
      parameter && parameter->kind == Parameter::Kind::Const && parameter->defaultValue)
    return defaultOfConstant(*this, *parameter, specialization, extents);
  const ast::ConstDecl *constant = owner->mainFile().findConstant(name);
  if (!constant)
    return diagnoseRequest(Diag::GivenUnknownName, {declared.name, "constant", name, ""});
  return FormulaEvaluator(*this, specialization, {}).evaluateConstant(*constant);
}

Specialization Kernel::fileConstants(const Specialization &specialization) const {
  Specialization values;
  for (const ast::ConstDecl &constant : owner->mainFile().syntax.constants) {
    const std::string name(constant.name);
    if (declared.findParameter(name) || declared.findTypeParameter(name))
      continue;
    FormulaEvaluator evaluator(*this, specialization, {});
    const std::optional<Value> value = llvm::expectedToOptional(evaluator.evaluate(constant));
    if (!value)
      continue;
    if (const DType *dtype = value->as<DType>())
      values.types.emplace(name, *dtype);
    else if (const auto number =
                 llvm::expectedToOptional(evaluator.toConstant({*value, constant.name})))
      values.constants.emplace(name, *number);
  }
  return values;
}

llvm::Expected<int64_t> Kernel::sizeOf(const Parameter &tensor, size_t axis,
                                       const Specialization &specialization,
                                       const Extents &extents) const {
  FormulaEvaluator evaluator(*this, specialization, extents);
  Operand size = KILN_TRY(evaluator.evaluate(*syntaxOf(tensor).shape[axis]));
  return toExtent(evaluator.context, size);
}

llvm::Expected<uint64_t> Kernel::defaultOf(const Parameter &scalar,
                                           const Specialization &specialization,
                                           const Extents &extents) const {
  FormulaEvaluator evaluator(*this, specialization, extents);
  Operand value = KILN_TRY(evaluator.evaluate(*syntaxOf(scalar).defaultValue));
  DType dtype = specialization.dtypeOf(scalar);
  KILN_TRY(checkAdopts(evaluator.context, value, dtype));
  return castConstant(value.value, dtype).getZExtValue();
}

} // namespace kiln::frontend
