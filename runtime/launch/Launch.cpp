#include "runtime/launch/Launch.h"

#include "runtime/device/Device.h"
#include "runtime/device/Target.h"
#include "runtime/interface/Failure.h"
#include "runtime/launch/Maps.h"
#include "runtime/launch/Placement.h"
#include "runtime/launch/PlanCache.h"
#include "runtime/launch/ShapeClass.h"
#include "support/ForkGuard.h"

namespace kiln::runtime {
namespace {

ArgumentValues passedValues(const Variant &variant, const ArgumentValues &values,
                            const BoundMaps &maps) {
  ArgumentValues passed;
  for (unsigned argument : variant.interface.passed)
    passed.push_back(values[argument]);
  for (const support::BoundMap &map : maps)
    passed.push_back(reinterpret_cast<uintptr_t>(&map));
  return passed;
}

bool isEmpty(const support::Grid &grid) { return grid[0] == 0 || grid[1] == 0 || grid[2] == 0; }

/// Null if the TMA can take every tensor that the plan's code gives it.
const Plan::Tensor *findUnmappable(const Plan &plan, const RawCall &call) {
  BoundMaps maps;
  return bindMaps(plan, call, maps);
}

llvm::Error dispatch(const Plan &plan, const RawCall &call, const support::Grid &grid,
                     const support::LaunchShape &shape, const ArgumentValues &values,
                     void *stream) {
  const Variant &variant = *plan.variant;
  Placement placement;
  KILN_TRY(placement.enter(plan, call, stream));
  variant.touch();
  if (isEmpty(grid))
    return llvm::Error::success();
  BoundMaps maps;
  if (const Plan::Tensor *tensor = bindMaps(plan, call, maps))
    return refuse("the prepared code does not cover these arguments: it assumes that " +
                  call.handle.slotNames()[tensor->parameter] +
                  " has 1 to 2^30 elements on each axis, and no negative stride");
  if (variant.cpu)
    return variant.cpu->run(grid, shape, passedValues(variant, values, maps).data());
  llvm::SmallVector<void *, 80> parameters;
  parameters.resize_for_overwrite(variant.interface.passed.size());
  auto *first = const_cast<uint64_t *>(values.data()); // The driver only reads them.
  llvm::transform(variant.interface.passed, parameters.begin(),
                  [first](unsigned at) { return first + at; });
  return maps.empty() ? variant.gpu->launch(grid, shape, parameters.data(), stream)
                      : variant.gpu->launch(grid, shape, parameters, maps, stream);
}

/// Does the driver's slow work now, while the launch's context is current and a wait is expected.
llvm::Error settleOnGpu(const cuda::LoadedKernel &code, void *stream) {
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  if (!cuda::isCapturing(*driver, stream))
    cuda::LoadedKernel::unloadRetired();
  return code.loadIntoContext();
}

CheckedTensor describeForChecker(const support::Parameter &parameter, const kiln_tensor &tensor) {
  const View view(tensor);
  return {parameter.name, parameter.access, toInternal(tensor.dtype),
          tensor.data,    view.shape.vec(), {view.strides.begin(), view.strides.end()}};
}

} // namespace

llvm::Expected<Plan> makePlan(const Call &call, void *stream, Checks checks) {
  support::ForkGuard guard;
  KILN_TRY(call.requireValues());
  Binding binding = KILN_TRY(Binding::of(call));
  binding.specialization.check = checks == Checks::On;

  const std::vector<support::Argument> arguments =
      argumentsOf(call.handle.signature(), binding.specialization);
  Plan plan;
  KILN_TRY(plan.layOut(call, binding, arguments));
  const support::Target target = KILN_TRY(targetOf(plan.device));
  Placement placement;
  KILN_TRY(placement.enter(plan, call, stream));

  std::vector<Guard> guards = classify(call, binding, arguments);
  const VariantRequest request{binding.specialization, guards, call.handle.schedule(), target};
  auto evaluate = [&](const support::Header &header) { return plan.evaluate(header); };
  for (;;) {
    plan.variant = KILN_TRY(call.handle.source().find(request, evaluate));
    KILN_TRY(plan.evaluate(call.handle.source()));
    const Plan::Tensor *tensor = isEmpty(plan.grid) ? nullptr : findUnmappable(plan, call);
    if (!tensor)
      break;
    // Code that cannot count on a tensor's alignment makes no map of it.
    guards[tensor->argument].assumption.value = View(tensor->in(call)).elementSize;
  }
  if (plan.variant->gpu)
    KILN_TRY(settleOnGpu(*plan.variant->gpu, stream));
  return plan;
}

llvm::Error run(const Plan &plan, const RawCall &call, void *stream) {
  const bool moved = !plan.hasAddressesOf(call);
  auto isGiven = [](const Plan::Scalar &scalar) { return scalar.position.has_value(); };
  if (!moved && llvm::none_of(plan.scalars, isGiven))
    return dispatch(plan, call, plan.grid, plan.shape, plan.values, stream);

  ArgumentValues values = plan.values;
  const bool newScalars = KILN_TRY(plan.fillIn(call, values));
  support::Grid grid = plan.grid;
  support::LaunchShape shape = plan.shape;
  if (newScalars) {
    const VariantInterface &code = plan.variant->interface;
    KILN_TRY(
        plan.variant->inFilesOf(call.handle.source(), code.header.evaluate(values).moveInto(grid)));
    shape = code.shapeFor(grid, values);
  }
  if (moved)
    KILN_TRY(checkOverlaps(plan, call));
  return dispatch(plan, call, grid, shape, values, stream);
}

llvm::Error launch(const RawCall &call, void *stream) {
  const PlanKey key(call);
  std::shared_ptr<const Plan> plan = PlanCache::instance().find(key);
  if (!plan) {
    Call matched(call.handle);
    KILN_TRY(matched.match(call.arguments));
    plan = std::make_shared<const Plan>(KILN_TRY(makePlan(matched, stream)));
    if (!findUnmappable(*plan, call)) // Its grid is empty, which other scalars could change.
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
  BoundMaps maps;
  bindMaps(plan, call, maps); // It fails only where no program runs.
  llvm::Expected<std::vector<std::string>> warnings = plan.variant->cpu->runChecked(
      plan.grid, passedValues(*plan.variant, plan.values, maps).data(), tensors);
  if (!warnings)
    return withStatus(KILN_ERROR_CHECK,
                      plan.variant->inFilesOf(call.handle.source(), warnings.takeError()));
  for (std::string &warning : *warnings)
    warning = plan.variant->inFilesOf(call.handle.source(), warning);
  return warnings;
}

} // namespace kiln::runtime
