#include "runtime/launch/Prepared.h"

#include "runtime/device/Device.h"
#include "runtime/interface/Failure.h"

namespace kiln::runtime {
namespace {

llvm::Error notCovered(const llvm::Twine &why) {
  return refuse("the prepared code does not cover these arguments: " + why);
}

llvm::Error differs(const llvm::Twine &name) {
  return notCovered("'" + name + "' is not as it was prepared");
}

bool isSame(const std::optional<support::Constant> &a, const std::optional<support::Constant> &b) {
  return a && b ? support::isSame(*a, *b) : !a && !b;
}

/// Whether an axis such as `K // 32`, or a default, reads this extent.
bool isInFormula(const Call &call, llvm::StringRef extent) {
  for (auto [slot, parameter] : llvm::enumerate(call.handle.signature().parameters)) {
    if (parameter.defaultValue && !call.slots[slot] &&
        llvm::is_contained(parameter.defaultValue->names, extent))
      return true;
    for (const support::Axis &axis : parameter.shape)
      if (call.has(slot) && axis.kind == support::Axis::Kind::Computed &&
          llvm::is_contained(axis.formula.names, extent))
        return true;
  }
  return false;
}

llvm::Error checkSameComputedAxes(const Call &call, const Call &original) {
  for (auto [slot, parameter] : llvm::enumerate(call.handle.signature().parameters))
    for (auto [position, axis] : llvm::enumerate(parameter.shape))
      if (const kiln_tensor *tensor = call.tensor(slot);
          tensor && axis.kind == support::Axis::Kind::Computed)
        KILN_TRY(checkAxis(parameter, *tensor, position, original.tensor(slot)->shape[position]));
  return llvm::Error::success();
}

llvm::Error checkGuards(const Call &call, const Plan &plan) {
  for (auto [guard, value] : llvm::zip_equal(plan.variant->interface.guards, plan.values)) {
    llvm::ArrayRef<int64_t> shape;
    if (guard.argument.role == support::Argument::Role::Stride) {
      const kiln_tensor &tensor = *call.tensor(*call.handle.findSlot(guard.argument.name));
      shape = llvm::ArrayRef(tensor.shape, tensor.rank);
    }
    if (!guard.holds(static_cast<int64_t>(value), shape))
      return notCovered("it assumes that " + describe(guard));
  }
  return llvm::Error::success();
}

} // namespace

llvm::Error Prepared::prepare(llvm::ArrayRef<kiln_argument> arguments) {
  keep(arguments);
  KILN_TRY(original.match(keptArguments));
  key.emplace(original);
  originalPlan = KILN_TRY(makePlan(original, nullptr));
  return originalDeduction.deduce(original);
}

void Prepared::keep(llvm::ArrayRef<kiln_argument> arguments) {
  keptArguments = arguments;
  for (kiln_argument &argument : keptArguments) {
    if (argument.name)
      argument.name = keptNames.emplace_back(argument.name).c_str();
    if (argument.kind != KILN_ARGUMENT_TENSOR)
      continue;
    const View view(*argument.value.tensor);
    KeptTensor &kept = keptTensors.emplace_back();
    kept = {*argument.value.tensor, view.shape.vec(), {view.strides.begin(), view.strides.end()}};
    kept.tensor.shape = kept.shape.data();
    if (kept.tensor.strides)
      kept.tensor.strides = kept.strides.data();
    argument.value.tensor = &kept.tensor;
  }
}

llvm::Error Prepared::launch(void *stream) const { return run(originalPlan, original, stream); }

llvm::Error Prepared::launch(llvm::ArrayRef<kiln_argument> arguments, void *stream) const {
  if (const RawCall raw{handle, arguments}; PlanKey(raw) == *key)
    return run(originalPlan, raw, stream);
  Call call(handle);
  KILN_TRY(call.match(arguments));
  Plan plan = originalPlan;
  KILN_TRY(replan(call, plan));
  return run(plan, call, stream);
}

llvm::Error Prepared::checkSameProgram(const Call &call, const Deduction &deduction) const {
  const kiln_device device = call.device();
  if (device.kind != originalPlan.device.kind || device.index != originalPlan.device.index)
    return notCovered("they are on " + labelOf(device) + ", and it is on " +
                      labelOf(originalPlan.device));

  for (unsigned slot = 0; slot < call.slots.size(); ++slot) {
    const llvm::StringRef name = handle.slotNames()[slot];
    const std::optional<support::Constant> &now = deduction.valueOf(slot);
    const std::optional<support::Constant> &before = originalDeduction.valueOf(slot);
    const bool mayChange =
        slot >= handle.firstExtentSlot() && now && before && !isInFormula(call, name);
    if ((!mayChange && !isSame(now, before)) ||
        (slot < handle.firstTypeSlot() && call.has(slot) != original.has(slot)))
      return differs(name);
  }

  for (auto [now, before] : llvm::zip_longest(call.fileConstants, original.fileConstants))
    if (!now || !before || llvm::StringRef((*now)->name) != (*before)->name ||
        (*now)->kind != (*before)->kind || valueBits(**now) != valueBits(**before))
      return differs(now ? (*now)->name : (*before)->name);
  return llvm::Error::success();
}

llvm::Error Prepared::replan(const Call &call, Plan &plan) const {
  Deduction deduction;
  KILN_TRY(call.requireValues());
  KILN_TRY(deduction.deduce(call));
  KILN_TRY(checkSameProgram(call, deduction));
  KILN_TRY(checkSameComputedAxes(call, original));
  for (auto [guard, value] : llvm::zip_equal(plan.variant->interface.guards, plan.values))
    if (guard.argument.role == support::Argument::Role::Extent)
      value = std::get<int64_t>(*deduction.valueOf(*handle.findSlot(guard.argument.name)));
  KILN_TRY(plan.fit(call));
  KILN_TRY(checkGuards(call, plan));
  return plan.evaluate(plan.variant->interface.header);
}

} // namespace kiln::runtime
