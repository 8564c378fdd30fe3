#include "runtime/jit/bundler/Programs.h"

#include "kernels_dsl/frontend/Kernel.h"
#include "kernels_dsl/frontend/source/SourceError.h"
#include "runtime/bundle/Facts.h"
#include "runtime/interface/DTypes.h"
#include "runtime/interface/Failure.h"
#include "runtime/jit/Trial.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"
#include <cstring>

namespace kiln::runtime {
namespace {

using support::Parameter;
using support::Specialization;
using Combination = std::vector<kiln_argument>;

/// Each takes seconds to compile, so more than these are surely a mistake.
constexpr size_t kMostCombinations = 1024;

llvm::Expected<std::vector<Combination>> combine(const KernelHandle &handle,
                                                 llvm::ArrayRef<kiln_argument> definitions) {
  llvm::MapVector<llvm::StringRef, std::vector<kiln_argument>> values;
  for (const kiln_argument &definition : definitions) {
    const Parameter *parameter = handle.signature().findParameter(definition.name);
    // What is optional in one kernel of a module may be required in another.
    const bool isPresence =
        definition.kind == KILN_ARGUMENT_PRESENT || definition.kind == KILN_ARGUMENT_ABSENT;
    if (isPresence ? parameter && parameter->optional : handle.takes(definition.name))
      values[definition.name].push_back(definition);
    if (!isPresence && parameter && parameter->kind != Parameter::Kind::Const)
      return refuse("'" + parameter->text +
                    "' takes its value at each launch, and not from a bundle");
  }
  for (const Parameter &parameter : handle.signature().parameters)
    if (parameter.optional && parameter.access == support::Access::Out)
      values.insert({parameter.name, {{parameter.name.c_str(), KILN_ARGUMENT_PRESENT, {}}}});

  std::vector<Combination> combinations(1);
  for (const std::vector<kiln_argument> &alternatives : llvm::make_second_range(values)) {
    if (combinations.size() * alternatives.size() > kMostCombinations)
      return refuse(
          llvm::formatv("the values that are given make more than {0} choices of kernel '{1}'",
                        kMostCombinations, handle.signature().name));
    std::vector<Combination> longer;
    for (const Combination &start : combinations)
      for (const kiln_argument &value : alternatives)
        longer.emplace_back(start).push_back(value);
    combinations = std::move(longer);
  }
  return combinations;
}

bool hasForeignType(const support::Signature &signature, const Combination &combination) {
  return llvm::any_of(combination, [&](const kiln_argument &argument) {
    const support::TypeParameter *type = signature.findTypeParameter(argument.name);
    return type && argument.kind == KILN_ARGUMENT_DTYPE && isDType(argument.value.dtype) &&
           !llvm::is_contained(type->choices, toInternal(argument.value.dtype));
  });
}

/// Unlike `kiln compile`, a bundle guesses no constant.
llvm::Error requireConstants(const support::Signature &signature, const Choices &choices) {
  for (const Parameter &parameter : signature.parameters) {
    if (parameter.kind != Parameter::Kind::Const ||
        choices.given.constants.contains(parameter.name))
      continue;
    if (!parameter.defaultValue)
      return refuse(
          llvm::formatv("kernel '{0}' compiles in '{1}'; give the values that it may have, "
                        "as with -D {2}=VALUE,VALUE",
                        signature.name, parameter.text, parameter.name));
    for (const std::string &name : parameter.defaultValue->names)
      if (llvm::is_contained(signature.extents, name) && !choices.extents.contains(name))
        return refuse(llvm::formatv("kernel '{0}' compiles in '{1}'; give the values that {2} may "
                                    "have, as with --shape {2}=SIZE,SIZE",
                                    signature.name, parameter.text, name));
  }
  return llvm::Error::success();
}

/// So that a launch finds the choice whether or not it gives such a constant.
void dropIdleReplacements(const frontend::Kernel &kernel, Specialization &specialization) {
  const Specialization values = kernel.fileConstants(specialization);
  auto dropIfIdle = [&](const std::string &name) {
    Specialization without = specialization;
    if (without.types.erase(name) + without.constants.erase(name) > 0 &&
        kernel.fileConstants(without) == values)
      specialization = std::move(without);
  };
  llvm::for_each(llvm::make_first_range(values.types), dropIfIdle);
  llvm::for_each(llvm::make_first_range(values.constants), dropIfIdle);
}

llvm::Error needsCompiler(const support::Signature &signature, const support::Formula &formula,
                          const Parameter &parameter) {
  return refuse(
      llvm::formatv("kernel '{0}' cannot go in a bundle, since only the compiler can work "
                    "out '{1}' in '{2}'; write that with arithmetic and 'if' alone",
                    signature.name, formula.text, parameter.text));
}

/// The formulas for all programs that differ from this one only in constants that follow extents.
/// `given` is what the definitions chose of it.
llvm::Expected<BundledChoice> choiceOf(const JitSource &source, const Specialization &complete,
                                       const Specialization &given) {
  const support::Signature &signature = source.interface().signature;
  const auto exact = KILN_TRY(source.formulas(complete));
  Specialization settled = complete;
  auto isSettled = [&](const std::string &name) { return settled.constants.contains(name); };
  for (auto [parameter, lowered] : llvm::zip_equal(signature.parameters, exact->parameters)) {
    if (parameter.kind != Parameter::Kind::Const || !parameter.defaultValue)
      continue;
    const bool hasSteps = !lowered.defaultValue.steps.empty();
    if (!hasSteps && !given.constants.contains(parameter.name))
      return needsCompiler(signature, *parameter.defaultValue, parameter);
    if (hasSteps && !llvm::all_of(lowered.defaultValue.names, isSettled))
      settled.constants.erase(parameter.name);
  }

  const support::Formulas formulas = *KILN_TRY(source.formulas(settled));
  for (auto [parameter, lowered] : llvm::zip_equal(signature.parameters, formulas.parameters))
    for (auto [axis, size] : llvm::zip_equal(parameter.shape, lowered.shape))
      if (size.steps.empty() && complete.has(parameter))
        return needsCompiler(signature, axis.formula, parameter);
  return BundledChoice{formulas, source.kernel().fileConstants(complete)};
}

/// Refuses extents that break a `require`.
llvm::Error checkExtents(const support::Signature &signature, const Program &program) {
  std::vector<Guard> guards;
  for (const support::Argument &argument : argumentsOf(signature, program.choices.given))
    guards.push_back({argument, {}});
  return checkRequires(program.outline.header, withExtents(guards, program.choices.extents));
}

/// Gathers the programs of one kernel.
class Gatherer {
public:
  explicit Gatherer(const KernelHandle &handle) : handle(handle), source(JitSource::of(handle)) {}

  llvm::Error add(const Combination &combination) {
    Call call(handle);
    KILN_TRY(call.match(combination));
    llvm::Expected<Choices> choices = choicesOf(call);
    if (!choices)
      return hasForeignType(handle.signature(), combination) ? leaveOut({}, choices.takeError())
                                                             : choices.takeError();
    KILN_TRY(requireConstants(handle.signature(), *choices));

    // A launch has no reason to give an extent that only absent tensors have, unless the kernel
    // needs it.
    Choices unnamed = *choices;
    for (const std::string &extent : handle.signature().extents)
      unnamed.given.present.erase(extent);
    if (unnamed.given != choices->given && !llvm::errorToBool(add(std::move(unnamed))))
      return llvm::Error::success();
    return add(std::move(*choices));
  }

  std::vector<Program> programs;
  std::vector<std::string> leftOut; ///< Each such combination, and why.

private:
  llvm::Error add(Choices choices) {
    const Specialization given = choices.given;
    choices.given = KILN_TRY(source.kernel().complete(given, choices.extents));
    dropIdleReplacements(source.kernel(), choices.given);
    llvm::Expected<Outline> outline = checkBody(source.kernel(), choices.given, handle.schedule());
    if (!outline)
      return llvm::handleErrors(
          outline.takeError(), [&](std::unique_ptr<frontend::SourceError> error) {
            return error->isUnmetRequirement()
                       ? leaveOut(describe(handle, choices), {std::move(error)})
                       : llvm::Error(std::move(error));
          });
    Program program{choices, std::move(*outline), KILN_TRY(choiceOf(source, choices.given, given))};
    if (llvm::Error error = checkExtents(handle.signature(), program))
      return leaveOut(describe(handle, choices), std::move(error));
    programs.push_back(std::move(program));
    return llvm::Error::success();
  }

  llvm::Error leaveOut(const std::string &choice, llvm::Error reason) {
    const std::string text = llvm::toString(std::move(reason));
    std::string line = llvm::StringRef(text).split('\n').first.str();
    if (const size_t label = line.find("error: "); label != std::string::npos)
      line.erase(label, std::strlen("error: "));
    leftOut.push_back(choice.empty() ? line : line + " (" + choice + ")");
    return llvm::Error::success();
  }

  const KernelHandle &handle;
  const JitSource &source;
};

} // namespace

llvm::Expected<std::vector<Program>> programsOf(const KernelHandle &handle,
                                                llvm::ArrayRef<kiln_argument> definitions,
                                                std::vector<std::string> &warnings) {
  Gatherer gatherer(handle);
  const std::vector<Combination> combinations = KILN_TRY(combine(handle, definitions));
  for (const Combination &combination : combinations)
    KILN_TRY(gatherer.add(combination));
  if (gatherer.programs.empty())
    return refuse("kernel '" + handle.signature().name +
                  "' takes none of the choices that are given: " + gatherer.leftOut.front());
  for (const std::string &reason : gatherer.leftOut)
    warnings.push_back("left out a choice of kernel '" + handle.signature().name + "': " + reason);
  return std::move(gatherer.programs);
}

std::string describe(const KernelHandle &handle, const Choices &choices) {
  Facts facts = factsOf(handle.source().interface(), choices.given);
  for (const auto &[name, value] : choices.extents)
    facts.push_back({name, std::to_string(value)});
  return describe(facts);
}

} // namespace kiln::runtime
