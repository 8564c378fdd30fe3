#include "runtime/jit/Emit.h"

#include "runtime/device/Target.h"
#include "runtime/interface/Failure.h"
#include "runtime/jit/CodeCache.h"
#include "runtime/jit/Explain.h"
#include "runtime/jit/Image.h"
#include "runtime/jit/Statistics.h"
#include "runtime/jit/Trial.h"
#include "runtime/launch/Plan.h"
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

llvm::Expected<std::vector<Guard>> guardsFor(const JitSource &source, const Call &call,
                                             const Binding &binding, bool isGeneric) {
  const auto arguments = argumentsOf(call.handle.signature(), binding.specialization);
  if (isGeneric)
    return classify(call, binding, arguments, Unseen::Anything);
  std::vector<Guard> usual = classify(call, binding, arguments, Unseen::Friendly);
  std::vector<Guard> ofProducts = classify(call, binding, arguments, Unseen::FriendlyToProducts);
  // They seldom differ, which spares a run of the front end.
  if (usual == ofProducts ||
      !KILN_TRY(checkBody(source.kernel(), binding.specialization, call.handle.schedule()))
           .hasProducts)
    return usual;
  return ofProducts;
}

/// Whether a call has every tensor, and leaves the target to their device.
bool isLaunchable(const Call &call, const kiln_compile_options &options) {
  for (auto [slot, parameter] : llvm::enumerate(call.handle.signature().parameters))
    if (parameter.kind == support::Parameter::Kind::Tensor && call.has(slot) && !call.tensor(slot))
      return false;
  return llvm::StringRef(options.target).empty();
}

/// The schedule of the code that this call would launch, which tuning may have replaced.
llvm::Expected<support::Schedule> scheduleInUse(const JitSource &source, const Call &call,
                                                const Binding &binding,
                                                llvm::ArrayRef<Guard> guards) {
  const support::Target target = KILN_TRY(targetOf(call.device()));
  const Request launch{{binding.specialization, guards, call.handle.schedule(), target}, source};
  return CodeCache::instance().scheduleOf(launch);
}

/// The shape of this call's launch. A call that could not be launched has none.
llvm::Expected<support::LaunchShape> shapeOfLaunch(const Call &call, const Binding &binding,
                                                   const VariantInterface &code) {
  KILN_TRY(call.requireValues());
  Plan plan;
  KILN_TRY(plan.layOut(call, binding, argumentsOf(call.handle.signature(), code.specialization)));
  KILN_TRY(plan.evaluate(code.header));
  return code.shapeFor(plan.grid, plan.values);
}

llvm::Expected<std::string> present(const Request &request, const Call &call,
                                    const Binding &binding, Compiled &compiled, int32_t emit) {
  const support::Target &target = request.target;
  const std::string &contents = compiled.code.contents;
  if (emit == KILN_EMIT_CUBIN)
    return KILN_TRY(cuda::assemble(contents, compiled.code.isa)).bytes;
  const Explanation explanation(request, KILN_TRY(choicesOf(call)), compiled);
  if (emit == KILN_EMIT_PTX)
    return explanation.launchComment() + contents;
  if (emit != KILN_EMIT_REPORT)
    return explanation.stageComment(emit == KILN_EMIT_LLVM ? ";" : "//") + contents;

  std::optional<cuda::Cubin> cubin;
  if (target.isGpu()) {
    support::Stopwatch stopwatch;
    // With no assembler at hand, the report only lacks its figures.
    KILN_TRY(llvm::handleErrors(cuda::assemble(contents, compiled.code.isa).moveInto(cubin),
                                [](const Failure &) {}));
    if (cubin)
      compiled.report.passTimes.push_back({"assembly", stopwatch.milliseconds()});
  }
  const VariantInterface code = KILN_TRY(interfaceOf(request, compiled));
  const std::optional<support::LaunchShape> shape =
      code.chooser ? llvm::expectedToOptional(shapeOfLaunch(call, binding, code)) : code.launch;
  return explanation.report(Widths(call, binding), cubin, shape);
}

} // namespace

llvm::Expected<std::string> emit(const JitSource &source, const Call &call,
                                 const kiln_compile_options &options) {
  support::ForkGuard guard;
  const support::Target target = KILN_TRY(chooseTarget(call, options.target));
  const Product product = KILN_TRY(productFor(options.emit, target));
  const Binding binding = KILN_TRY(bindForTrial(source, call));

  const std::vector<Guard> guards =
      KILN_TRY(guardsFor(source, call, binding, options.generic != 0));
  const bool explains = options.emit == KILN_EMIT_REPORT;
  const support::Schedule schedule = explains && isLaunchable(call, options)
                                         ? KILN_TRY(scheduleInUse(source, call, binding, guards))
                                         : call.handle.schedule();
  const Request request{{binding.specialization, guards, schedule, target}, source};

  support::Stopwatch stopwatch;
  auto accept = [&](const support::Header &header) { return checkRequires(header, guards); };
  Compiled compiled =
      KILN_TRY(compile(request, product, accept, explains ? Purpose::Explain : Purpose::Output));
  recordCompile(source.interface().label(), target.name(), stopwatch.milliseconds(),
                "its code was asked for");
  return present(request, call, binding, compiled, options.emit);
}

} // namespace kiln::runtime
