#include "runtime/jit/Emit.h"

#include "runtime/device/Target.h"
#include "runtime/interface/Failure.h"
#include "runtime/jit/Explain.h"
#include "runtime/jit/Statistics.h"
#include "runtime/jit/Trial.h"
#include "runtime/launch/ShapeClass.h"
#include "support/ForkGuard.h"
#include "support/Stopwatch.h"

namespace kiln::runtime {
namespace {

llvm::Expected<support::Target> chooseTarget(const Call &call, const char *name) {
  if (name && *name != 0) {
    llvm::Expected<support::Target> target = support::Target::parse(name);
    if (!target)
      return withStatus(KILN_ERROR_ARGUMENT, target.takeError());
    return target;
  }
  const kiln_device device = call.device();
  return device.kind == KILN_CUDA ? targetOf(device)
                                  : support::Target::gpu(support::Machine::standard());
}

llvm::Expected<Product> productFor(int32_t emit, const support::Target &target) {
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

llvm::Expected<std::string> present(const Request &request, Compiled &compiled, int32_t emit) {
  const support::Target &target = request.target;
  std::string &contents = compiled.code.contents;
  if (emit == KILN_EMIT_PTX)
    return launchComment(request, compiled) + contents;
  if (emit == KILN_EMIT_CUBIN)
    return KILN_TRY(cuda::assemble(contents, target.machine.isa)).bytes;
  if (emit != KILN_EMIT_REPORT)
    return std::move(contents);

  std::optional<cuda::Cubin> cubin;
  if (target.isGpu()) {
    support::Stopwatch stopwatch;
    // With no assembler at hand, the report only lacks its figures.
    KILN_TRY(llvm::handleErrors(cuda::assemble(contents, target.machine.isa).moveInto(cubin),
                                [](const Failure &) {}));
    if (cubin)
      compiled.report.passTimes.push_back({"assembly", stopwatch.milliseconds()});
  }
  return report(request, compiled, cubin);
}

} // namespace

llvm::Expected<std::string> emit(const JitSource &source, const Call &call,
                                 const kiln_compile_options &options) {
  support::ForkGuard guard;
  const support::Target target = KILN_TRY(chooseTarget(call, options.target));
  const Product product = KILN_TRY(productFor(options.emit, target));
  const Binding binding = KILN_TRY(bindForTrial(source, call));

  const std::vector<Guard> guards =
      classify(call, binding, argumentsOf(call.handle.signature(), binding.specialization),
               options.generic != 0 ? Unseen::Anything : Unseen::Friendly);
  const Request request{{binding.specialization, guards, call.handle.schedule(), target}, source};

  support::Stopwatch stopwatch;
  auto accept = [&](const support::Header &header) { return checkRequires(header, guards); };
  Compiled compiled = KILN_TRY(compile(request, product, accept));
  recordCompile(source.interface().label(), target.name(), stopwatch.milliseconds(),
                "its code was asked for");
  return present(request, compiled, options.emit);
}

} // namespace kiln::runtime
