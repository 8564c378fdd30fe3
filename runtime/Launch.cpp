#include "runtime/Launch.h"

#include "runtime/Device.h"
#include "runtime/Failure.h"
#include "runtime/ForkGuard.h"
#include "runtime/Placement.h"
#include "runtime/ShapeClass.h"
#include "runtime/cache/CodeCache.h"
#include "runtime/cache/PlanCache.h"

namespace kiln::runtime {
namespace {

Values passedValues(const Variant &variant, const Values &values) {
  Values passed;
  for (unsigned argument : variant.passed)
    passed.push_back(values[argument]);
  return passed;
}

llvm::Error dispatch(const Plan &plan, const RawCall &call, const frontend::Grid &grid,
                     const Values &values, void *stream) {
  const Variant &variant = *plan.variant;
  Placement placement;
  KILN_TRY(placement.enter(plan, call, stream));
  CodeCache::touch(variant);
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0)
    return llvm::Error::success();
  if (variant.cpu)
    return variant.cpu->run(grid, passedValues(variant, values).data());
  llvm::SmallVector<void *, 80> parameters;
  parameters.resize_for_overwrite(variant.passed.size());
  auto *first = const_cast<uint64_t *>(values.data()); // The driver only reads them.
  llvm::transform(variant.passed, parameters.begin(), [first](unsigned at) { return first + at; });
  return variant.gpu->launch(grid, parameters.data(), stream);
}

/// Does the driver's slow work now, while the tensors' context is current and a wait is expected.
llvm::Error settleOnGpu(const cuda::Code &code, void *stream) {
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  if (!cuda::isCapturing(*driver, stream))
    cuda::Code::unloadRetired();
  return code.loadIntoContext();
}

CheckedTensor describeForChecker(const frontend::Parameter &parameter, const kiln_tensor &tensor) {
  using Access = frontend::Parameter::Access;
  const View view(tensor);
  return {parameter.name,
          parameter.access == Access::In    ? CheckedTensor::Access::In
          : parameter.access == Access::Out ? CheckedTensor::Access::Out
                                            : CheckedTensor::Access::InOut,
          toInternal(tensor.dtype),
          tensor.data,
          view.shape.vec(),
          {view.strides.begin(), view.strides.end()}};
}

} // namespace

llvm::Expected<Plan> makePlan(const Call &call, void *stream, Checks checks, std::string *codeKey) {
  ForkGuard guard;
  KILN_TRY(call.requireValues());
  Binding binding = KILN_TRY(bind(call, Missing::Refuse));
  binding.specialization.check = checks == Checks::On;

  const frontend::Kernel &kernel = call.handle.kernel();
  const std::vector<support::Argument> arguments = kernel.arguments(binding.specialization);
  Plan plan;
  KILN_TRY(plan.layOut(call, binding, arguments));
  const Target target = KILN_TRY(targetOf(plan.device));
  Placement placement;
  KILN_TRY(placement.enter(plan, call, stream));

  const std::vector<support::Assumption> assumptions = classify(call, binding, arguments);
  const Request request{kernel,      binding.specialization, arguments,
                        assumptions, call.handle.schedule(), target};
  const std::string key = keyOf(request, target);
  if (codeKey)
    *codeKey = key;
  auto evaluate = [&](const frontend::Header &header) { return plan.evaluate(header); };
  plan.variant = KILN_TRY(CodeCache::instance().get(key, request, target, evaluate));
  KILN_TRY(evaluate(plan.variant->header));
  if (plan.variant->gpu)
    KILN_TRY(settleOnGpu(*plan.variant->gpu, stream));
  return plan;
}

llvm::Error run(const Plan &plan, const RawCall &call, void *stream) {
  const bool moved = !plan.hasAddressesOf(call);
  auto isGiven = [](const Plan::Scalar &scalar) { return scalar.position.has_value(); };
  if (!moved && llvm::none_of(plan.scalars, isGiven))
    return dispatch(plan, call, plan.grid, plan.values, stream);

  Values values = plan.values;
  const bool newScalars = KILN_TRY(plan.fillIn(call, values));
  const frontend::Grid grid =
      newScalars ? KILN_TRY(plan.variant->header.evaluate(values)) : plan.grid;
  if (moved)
    KILN_TRY(checkOverlaps(plan, call));
  return dispatch(plan, call, grid, values, stream);
}

llvm::Error launch(const RawCall &call, void *stream) {
  const PlanKey key(call);
  std::shared_ptr<const Plan> plan = PlanCache::instance().find(key);
  if (!plan) {
    Call matched(call.handle);
    KILN_TRY(matched.match(call.arguments));
    plan = std::make_shared<const Plan>(KILN_TRY(makePlan(matched, stream)));
    PlanCache::instance().insert(key, plan);
  }
  return run(*plan, call, stream);
}

llvm::Expected<std::vector<std::string>> launchChecked(const Call &call) {
  if (const kiln_device device = call.device(); device.kind != KILN_CPU)
    return refuse("a checked launch runs on the CPU, but it was given a tensor on " +
                  labelOf(device));
  const Plan plan = KILN_TRY(makePlan(call, nullptr, Checks::On));

  std::vector<CheckedTensor> tensors;
  tensors.reserve(plan.tensors.size());
  for (const Plan::Tensor &tensor : plan.tensors)
    tensors.push_back(
        describeForChecker(call.handle.signature().parameters[tensor.parameter], tensor.in(call)));
  llvm::Expected<std::vector<std::string>> warnings = plan.variant->cpu->runChecked(
      plan.grid, passedValues(*plan.variant, plan.values).data(), tensors);
  if (!warnings)
    return withStatus(KILN_ERROR_CHECK, warnings.takeError());
  return warnings;
}

} // namespace kiln::runtime
