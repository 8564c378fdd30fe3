#include "kernels_dsl/frontend/LowerFormulas.h"

#include "kernels_dsl/frontend/Module.h"
#include "kernels_dsl/frontend/Parameters.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Fold.h"
#include "kernels_dsl/frontend/check/FormulaTracer.h"
#include "support/FloatMode.h"

namespace kiln::frontend {
namespace {

using support::DType;
using support::LoweredFormula;

/// Converts a formula's value to what its place in the signature needs.
using Finish = llvm::function_ref<llvm::Expected<Register>(FormulaBuilder &, const Term &)>;

class SignatureLowering {
public:
  SignatureLowering(const Kernel &kernel, Specialization chosen)
      : kernel(kernel), known(std::move(chosen)), context(kernel.module().mainFile(), known),
        frame(context, context.mainFile) {
    bindForFormulas(context, kernel, {}, tensors);
    for (const std::string &name : kernel.signature().extents)
      open.emplace(name, DType::I64);
  }

  support::Formulas run() {
    const std::vector<Parameter> &parameters = kernel.signature().parameters;
    support::Formulas formulas{known, {}};
    formulas.parameters.resize(parameters.size());
    // A constant sees the defaults of those before it, and all else sees them all.
    for (auto [parameter, lowered] : llvm::zip(parameters, formulas.parameters))
      if (parameter.kind == Parameter::Kind::Const && parameter.defaultValue)
        lowered.defaultValue = lowerConstant(parameter);
    for (auto [parameter, lowered] : llvm::zip(parameters, formulas.parameters)) {
      lowered.shape.resize(parameter.shape.size());
      for (auto [axis, size] : llvm::enumerate(lowered.shape))
        if (known.has(parameter))
          size = lowerSize(parameter, axis);
      if (parameter.kind == Parameter::Kind::Scalar && parameter.defaultValue)
        lowered.defaultValue = lowerScalar(parameter);
    }
    return formulas;
  }

private:
  LoweredFormula lowerSize(const Parameter &tensor, size_t axis) {
    const Axis &declared = tensor.shape[axis];
    return lower(declared.formula, *kernel.syntaxOf(tensor).shape[axis],
                 [&](FormulaBuilder &builder, const Term &term) -> llvm::Expected<Register> {
                   const Register size = KILN_TRY(toRegister(builder, term));
                   return declared.kind == Axis::Kind::Extent ? size : builder.toExtent(size);
                 });
  }

  LoweredFormula lowerScalar(const Parameter &scalar) {
    const DType dtype = known.dtypeOf(scalar);
    return lower(*scalar.defaultValue, *kernel.syntaxOf(scalar).defaultValue,
                 [&](FormulaBuilder &builder, const Term &term) -> llvm::Expected<Register> {
                   // A literal may be past 64 bits, as a `u64`'s or a float's can.
                   const Value *value = std::get_if<Value>(&term);
                   if (value && value->isNumber() && adopts(*value, dtype))
                     return builder.constant(dtype, castConstant(*value, dtype));
                   return builder.adopt(KILN_TRY(toRegister(builder, term)), dtype);
                 });
  }

  LoweredFormula lowerConstant(const Parameter &constant) {
    LoweredFormula lowered =
        lower(*constant.defaultValue, *kernel.syntaxOf(constant).defaultValue,
              [&](FormulaBuilder &builder, const Term &term) -> llvm::Expected<Register> {
                const Register value = KILN_TRY(toRegister(builder, term));
                if (!constant.dtype || constant.dtype == value.dtype)
                  return value;
                if (value.dtype != DType::I64)
                  return beyondSteps();
                return builder.adopt(value, *constant.dtype);
              });
    if (known.constants.contains(constant.name))
      return lowered;
    if (std::optional<uint64_t> bits = lowered.evaluate(known, {})) {
      const Constant value = support::constantOf(lowered.dtype(), *bits);
      known.constants.emplace(constant.name, value);
      context.scope().assign(constant.name, valueOf(value));
    } else if (!lowered.steps.empty() || constant.dtype) {
      open.emplace(constant.name, constant.dtype ? *constant.dtype : lowered.dtype());
    }
    return lowered;
  }

  /// An integer `const` may be a tensor's size, which a tracing framework knows only as a symbol.
  /// So steps read it as an argument where they can, and have its value built in where they must.
  LoweredFormula lower(const support::Formula &formula, const ast::Expr &syntax, Finish finish) {
    for (const bool opensConstants : {true, false}) {
      context.spent = 0;
      FormulaBuilder builder;
      FormulaTracer tracer(context, builder);
      for (auto [index, name] : llvm::enumerate(formula.names)) {
        auto constant = known.constants.find(name);
        if (auto found = open.find(name); found != open.end())
          tracer.bind(name, builder.argument(index, found->second));
        else if (opensConstants && constant != known.constants.end() &&
                 support::typeOf(constant->second) == DType::I64)
          tracer.bind(name, builder.argument(index, DType::I64));
      }
      auto trace = [&]() -> llvm::Expected<Register> {
        return finish(builder, KILN_TRY(tracer.trace(syntax)));
      };
      if (std::optional<Register> result = llvm::expectedToOptional(trace());
          result && !builder.isTooLong())
        return {formula.names, std::move(builder).takeSteps(), result->step};
    }
    return {formula.names, {}};
  }

  const Kernel &kernel;
  Specialization known; ///< It gains each default that reads no extent.
  /// The types of the names whose values differ from call to call.
  support::ByName<DType> open;
  Context context;
  Frame frame;
  Tensors tensors;
};

} // namespace

llvm::Expected<support::Formulas> lowerFormulas(const Kernel &kernel, Specialization given) {
  const support::DefaultFloatMode mode;
  return SignatureLowering(kernel, KILN_TRY(kernel.accept(std::move(given)))).run();
}

} // namespace kiln::frontend
