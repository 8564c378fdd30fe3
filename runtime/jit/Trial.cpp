#include "runtime/jit/Trial.h"

#include "kernels_dsl/frontend/Kernel.h"
#include "kernels_dsl/frontend/source/SourceError.h"
#include "runtime/jit/Compiler.h"
#include "support/Try.h"

namespace kiln::runtime {
namespace {

/// Checks the body. A `require` that rules this specialisation out gives false, and no error.
llvm::Expected<bool> isAllowed(const JitSource &source, const KernelHandle &handle,
                               const support::Specialization &specialization) {
  bool isRuledOut = false;
  KILN_TRY(llvm::handleErrors(
      checkBody(source.kernel(), specialization, handle.schedule()).takeError(),
      [&](std::unique_ptr<frontend::SourceError> error) -> llvm::Error {
        isRuledOut = error->isUnmetRequirement();
        return isRuledOut ? llvm::Error::success() : llvm::Error(std::move(error));
      }));
  return !isRuledOut;
}

} // namespace

llvm::Expected<Binding> bindForTrial(const JitSource &source, const Call &call) {
  Choices choices = KILN_TRY(choicesOf(call));
  choices.given = KILN_TRY(source.kernel().completeForTrial(choices.given, choices.extents));
  return Binding::of(call, std::move(choices));
}

llvm::Error checkRequires(support::Header header, llvm::ArrayRef<Guard> guards) {
  using support::Opcode;
  std::vector<bool> known;
  for (support::Step &step : header.steps) {
    known.push_back(
        step.opcode == Opcode::Argument
            ? guards[step.immediate].assumption.kind == support::Assumption::Kind::Equals
            : llvm::all_of(step.operands, [&](size_t at) { return at == 0 || known[at]; }));
    if (step.opcode == Opcode::Grid)
      step.operands = {};
    else if (!known.back())
      step = {Opcode::Constant};
  }
  std::vector<uint64_t> values;
  for (const Guard &guard : guards)
    values.push_back(guard.assumption.value);
  return header.evaluate(values).takeError();
}

llvm::Error checkKernel(const KernelHandle &handle, llvm::ArrayRef<kiln_argument> definitions) {
  const JitSource &source = JitSource::of(handle);
  std::vector<kiln_argument> arguments;
  for (const kiln_argument &definition : definitions)
    if (!definition.name || handle.takes(definition.name))
      arguments.push_back(definition);
  Call call(handle);
  KILN_TRY(call.match(arguments));
  const Binding binding = KILN_TRY(bindForTrial(source, call));

  // Only the live side of `if has(x)` is checked, so try no optionals and then all of them. A
  // `require` may rule out both, and then each is tried alone.
  std::vector<support::Specialization> trials(2, binding.specialization);
  for (const support::Parameter &parameter : handle.signature().parameters) {
    if (parameter.optional) {
      trials[1].present.insert(parameter.name);
      trials.emplace_back(binding.specialization).present.insert(parameter.name);
    }
  }
  bool hasPassed = KILN_TRY(isAllowed(source, handle, trials[0]));
  if (trials[1] != trials[0])
    hasPassed |= KILN_TRY(isAllowed(source, handle, trials[1]));
  for (size_t i = 2; i < trials.size() && !hasPassed; ++i)
    hasPassed = KILN_TRY(isAllowed(source, handle, trials[i]));
  return hasPassed ? llvm::Error::success()
                   : checkBody(source.kernel(), trials[0], handle.schedule()).takeError();
}

} // namespace kiln::runtime
