#include "runtime/launch/Prepared.h"

#include "runtime/device/Device.h"
#include "runtime/interface/Failure.h"

namespace kiln::runtime {
namespace {

using support::Parameter;

llvm::Error notCovered(const llvm::Twine &why) {
  return refuse("the prepared code does not cover these arguments: " + why);
}

llvm::Error differs(const llvm::Twine &name) {
  return notCovered("'" + name + "' is not as it was prepared");
}

bool isSame(const std::optional<support::Constant> &a, const std::optional<support::Constant> &b) {
  return a && b ? support::isSame(*a, *b) : !a && !b;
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
  originalBinding = KILN_TRY(Binding::of(original));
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
    const bool mayChange = slot >= handle.firstExtentSlot() && now && before;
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

/// The value of a formula under a call's extents. None if it reads no extent that has changed, so
/// that one which only the checker can evaluate keeps the value that it had.
llvm::Expected<std::optional<uint64_t>> Prepared::reevaluate(const support::Formula &written,
                                                             const support::LoweredFormula &formula,
                                                             const Deduction &deduction) const {
  const auto &constants = originalBinding->specialization.constants;
  llvm::SmallVector<uint64_t, 16> arguments;
  bool hasChanged = false;
  for (const std::string &name : written.names) {
    const unsigned slot = *handle.findSlot(name);
    const std::optional<support::Constant> &value = deduction.valueOf(slot);
    hasChanged |= !isSame(value, originalDeduction.valueOf(slot));
    // An extent that only absent tensors have has no value, and no step that is taken reads it.
    const bool isConstant = slot < handle.firstTypeSlot();
    arguments.push_back(
        support::bitsOf(isConstant ? constants.at(name) : value.value_or(int64_t{0})));
  }
  if (!hasChanged)
    return std::nullopt;
  if (const std::optional<uint64_t> value = formula.evaluate(arguments))
    return value;
  return notCovered("it cannot work out '" + written.text + "' for their extents");
}

/// Checks the computed axes, and that the constants' defaults are still those that are compiled in.
llvm::Error Prepared::checkFormulas(const Call &call, const Deduction &deduction) const {
  for (auto [slot, parameter] : llvm::enumerate(handle.signature().parameters)) {
    if (parameter.kind != Parameter::Kind::Const || deduction.valueOf(slot))
      continue;
    const support::Constant &compiled =
        originalBinding->specialization.constants.at(parameter.name);
    const std::optional<uint64_t> value = KILN_TRY(reevaluate(
        *parameter.defaultValue, originalBinding->formulasOf(parameter).defaultValue, deduction));
    if (value && *value != support::bitsOf(compiled))
      return notCovered("it assumes that " + describeDefault(parameter, compiled));
  }
  for (auto [slot, parameter] : llvm::enumerate(handle.signature().parameters)) {
    const kiln_tensor *tensor = call.tensor(slot);
    for (auto [position, axis] : llvm::enumerate(parameter.shape)) {
      if (!tensor || axis.kind != support::Axis::Kind::Computed)
        continue;
      const std::optional<uint64_t> size = KILN_TRY(reevaluate(
          axis.formula, originalBinding->formulasOf(parameter).shape[position], deduction));
      KILN_TRY(checkAxis(parameter, *tensor, position,
                         size.value_or(original.tensor(slot)->shape[position])));
    }
  }
  return llvm::Error::success();
}

llvm::Error Prepared::updateDefaults(const Call &call, const Deduction &deduction,
                                     Plan &plan) const {
  for (Plan::Scalar &scalar : plan.scalars) {
    const Parameter &parameter = handle.signature().parameters[scalar.parameter];
    if (call.slots[scalar.parameter] || !parameter.defaultValue)
      continue;
    const support::LoweredFormula &formula = originalBinding->formulasOf(parameter).defaultValue;
    if (const std::optional<uint64_t> value =
            KILN_TRY(reevaluate(*parameter.defaultValue, formula, deduction)))
      scalar.defaultBits = scalarBits(formula, *value);
  }
  return llvm::Error::success();
}

llvm::Error Prepared::replan(const Call &call, Plan &plan) const {
  Deduction deduction;
  KILN_TRY(call.requireValues());
  KILN_TRY(deduction.deduce(call));
  KILN_TRY(checkSameProgram(call, deduction));
  KILN_TRY(checkFormulas(call, deduction));
  KILN_TRY(updateDefaults(call, deduction, plan));
  for (auto [guard, value] : llvm::zip_equal(plan.variant->interface.guards, plan.values))
    if (guard.argument.role == support::Argument::Role::Extent)
      value = std::get<int64_t>(*deduction.valueOf(*handle.findSlot(guard.argument.name)));
  KILN_TRY(plan.fit(call));
  KILN_TRY(checkGuards(call, plan));
  return plan.evaluate(handle.source());
}

} // namespace kiln::runtime
