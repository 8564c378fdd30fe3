#include "runtime/Emit.h"

#include "kernels_dsl/frontend/Opcode.h"
#include "kernels_dsl/frontend/SourceError.h"
#include "runtime/Explain.h"
#include "runtime/Failure.h"
#include "runtime/ForkGuard.h"
#include "runtime/ShapeClass.h"
#include "runtime/Stopwatch.h"
#include "runtime/Target.h"
#include "runtime/cache/Statistics.h"

namespace kiln::runtime {
namespace {

llvm::Expected<Target> chooseTarget(const Call &call, const char *name) {
  if (name && *name != 0) {
    llvm::Expected<Target> target = Target::parse(name);
    if (!target)
      return withStatus(KILN_ERROR_ARGUMENT, target.takeError());
    return target;
  }
  const kiln_device device = call.device();
  return device.kind == KILN_CUDA ? targetOf(device) : Target::gpu(support::Machine::standard());
}

llvm::Expected<Product> productFor(int32_t emit, const Target &target) {
  switch (emit) {
  case KILN_EMIT_IR:
    return Product::Ir;
  case KILN_EMIT_LAYOUT:
    return Product::Layout;
  case KILN_EMIT_THREAD:
    return Product::Thread;
  case KILN_EMIT_LLVM:
    return Product::Llvm;
  case KILN_EMIT_REPORT:
    return Product::Code;
  case KILN_EMIT_PTX:
  case KILN_EMIT_CUBIN:
    if (!target.isGpu())
      return refuse("target 'cpu' has no PTX and no cubin; ask for its LLVM IR instead");
    return Product::Code;
  default:
    return refuse(llvm::Twine(emit) + " is not one of KILN_EMIT_*");
  }
}

/// Runs the steps of the header that read only extents that are compiled in. Code for an extent
/// that breaks a `require` could never be launched.
llvm::Error checkRequires(frontend::Header header,
                          llvm::ArrayRef<support::Assumption> assumptions) {
  using Opcode = frontend::Header::Opcode;
  std::vector<bool> known;
  for (frontend::Header::Step &step : header.steps) {
    known.push_back(
        step.opcode == Opcode::Argument
            ? assumptions[step.immediate].kind == support::Assumption::Kind::Equals
            : llvm::all_of(step.operands, [&](size_t at) { return at == 0 || known[at]; }));
    if (step.opcode == Opcode::Grid)
      step.operands = {};
    else if (!known.back())
      step = {Opcode::Constant};
  }
  std::vector<uint64_t> values;
  for (const support::Assumption &assumption : assumptions)
    values.push_back(assumption.value);
  return header.evaluate(values).takeError();
}

bool takes(const KernelHandle &handle, const kiln_argument &definition) {
  return handle.findSlot(definition.name) || handle.kernel().module().hasConstant(definition.name);
}

/// Checks the body. A `require` that rules this specialisation out gives false, and no error.
llvm::Expected<bool> isAllowed(const KernelHandle &handle,
                               const frontend::Specialization &specialization) {
  bool isRuledOut = false;
  KILN_TRY(llvm::handleErrors(checkBody(handle.kernel(), specialization, handle.schedule()),
                              [&](std::unique_ptr<frontend::SourceError> error) -> llvm::Error {
                                isRuledOut = error->isUnmetRequirement();
                                return isRuledOut ? llvm::Error::success()
                                                  : llvm::Error(std::move(error));
                              }));
  return !isRuledOut;
}

llvm::Error checkKernel(const KernelHandle &handle, llvm::ArrayRef<kiln_argument> definitions) {
  std::vector<kiln_argument> arguments;
  for (const kiln_argument &definition : definitions)
    if (takes(handle, definition))
      arguments.push_back(definition);
  Call call(handle);
  KILN_TRY(call.match(arguments));
  const Binding binding = KILN_TRY(bind(call, Missing::Guess));

  // Only the live side of `if has(x)` is checked, so try no optionals and then all of them. A
  // `require` may rule out both, and then each is tried alone.
  std::vector<frontend::Specialization> trials(2, binding.specialization);
  for (const frontend::Parameter &parameter : handle.signature().parameters) {
    if (parameter.optional) {
      trials[1].present.insert(parameter.name);
      trials.emplace_back(binding.specialization).present.insert(parameter.name);
    }
  }
  bool hasPassed = KILN_TRY(isAllowed(handle, trials[0]));
  if (trials[1] != trials[0])
    hasPassed |= KILN_TRY(isAllowed(handle, trials[1]));
  for (size_t i = 2; i < trials.size() && !hasPassed; ++i)
    hasPassed = KILN_TRY(isAllowed(handle, trials[i]));
  return hasPassed ? llvm::Error::success()
                   : checkBody(handle.kernel(), trials[0], handle.schedule());
}

llvm::Expected<std::string> present(const Request &request, const Target &target,
                                    Compiled &compiled, int32_t emit) {
  std::string &contents = compiled.code.contents;
  if (emit == KILN_EMIT_PTX)
    return launchComment(request, compiled) + contents;
  if (emit == KILN_EMIT_CUBIN)
    return KILN_TRY(cuda::assemble(contents, target.machine.isa.capability)).bytes;
  if (emit != KILN_EMIT_REPORT)
    return std::move(contents);

  std::optional<cuda::Cubin> cubin;
  if (target.isGpu()) {
    Stopwatch stopwatch;
    // With no assembler at hand, the report only lacks its figures.
    KILN_TRY(
        llvm::handleErrors(cuda::assemble(contents, target.machine.isa.capability).moveInto(cubin),
                           [](const Failure &) {}));
    if (cubin)
      compiled.report.passTimes.push_back({"assembly", stopwatch.milliseconds()});
  }
  return report(request, target, compiled, cubin);
}

} // namespace

llvm::Expected<std::string> emit(const Call &call, const kiln_compile_options &options) {
  ForkGuard guard;
  const Target target = KILN_TRY(chooseTarget(call, options.target));
  const Product product = KILN_TRY(productFor(options.emit, target));
  const Binding binding = KILN_TRY(bind(call, Missing::Guess));

  const frontend::Kernel &kernel = call.handle.kernel();
  const std::vector<support::Argument> arguments = kernel.arguments(binding.specialization);
  const std::vector<support::Assumption> assumptions = classify(
      call, binding, arguments, options.generic != 0 ? Unseen::Anything : Unseen::Friendly);
  const Request request{kernel,      binding.specialization, arguments,
                        assumptions, call.handle.schedule(), target};

  Stopwatch stopwatch;
  auto accept = [&](const frontend::Header &header) { return checkRequires(header, assumptions); };
  Compiled compiled = KILN_TRY(compile(request, product, accept));
  recordCompile(labelOf(kernel), target.name(), stopwatch.milliseconds(), "its code was asked for");
  return present(request, target, compiled, options.emit);
}

llvm::Error checkModule(const std::shared_ptr<const frontend::Module> &module,
                        llvm::ArrayRef<kiln_argument> definitions, Schedule schedule) {
  std::vector<KernelHandle> handles;
  for (const frontend::Kernel &kernel : module->kernels())
    handles.push_back(KILN_TRY(KernelHandle::make(module, kernel.signature().name, schedule, {})));
  for (const kiln_argument &definition : definitions) {
    if (!definition.name)
      return refuse("a definition needs a name");
    auto takesIt = [&](const KernelHandle &handle) { return takes(handle, definition); };
    if (!module->hasConstant(definition.name) && llvm::none_of(handles, takesIt))
      return handles.size() == 1
                 ? handles.front().unknownName(definition.name)
                 : refuse("no kernel of '" + module->name() +
                          "' has a parameter, extent or constant '" + definition.name + "'");
  }
  for (const KernelHandle &handle : handles)
    KILN_TRY(checkKernel(handle, definitions));
  return llvm::Error::success();
}

} // namespace kiln::runtime
