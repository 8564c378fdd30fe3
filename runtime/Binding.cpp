#include "runtime/Binding.h"

#include "runtime/Failure.h"
#include "runtime/Scalar.h"
#include "runtime/View.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {
namespace {

using frontend::Axis;
using frontend::Constant;
using frontend::Parameter;

bool isExtent(int64_t value) { return value >= 0 && value < support::kExtentLimit; }

support::DType asDType(const Constant &value) {
  return toInternal(static_cast<kiln_dtype>(std::get<int64_t>(value)));
}

std::string listChoices(const frontend::TypeParameter &type) {
  return llvm::join(llvm::map_range(type.choices, support::nameOf), ", ");
}

std::string shapeText(const kiln_tensor &tensor) {
  return formatShape(llvm::ArrayRef(tensor.shape, tensor.rank));
}

/// The first extent that the formula reads and that has no value.
const std::string *findUnknown(const frontend::Formula &formula, const Binding &binding) {
  auto found = llvm::find_if(formula.names, [&](const std::string &name) {
    return !binding.extents.contains(name) && !binding.specialization.constants.contains(name);
  });
  return found == formula.names.end() ? nullptr : &*found;
}

bool isMentioned(const Call &call, const std::string &extent) {
  for (auto [index, parameter] : llvm::enumerate(call.handle.signature().parameters))
    for (const Axis &axis : parameter.shape)
      if (call.has(index) && llvm::is_contained(axis.formula.names, extent))
        return true;
  return false;
}

/// Passes over an axis that reads an extent with no value.
llvm::Error checkComputedAxes(const Call &call, const Binding &binding) {
  const frontend::Kernel &kernel = call.handle.kernel();
  for (auto [index, parameter] : llvm::enumerate(kernel.signature().parameters)) {
    const kiln_tensor *tensor = call.tensor(index);
    for (auto [position, axis] : llvm::enumerate(parameter.shape)) {
      if (!tensor || axis.kind != Axis::Kind::Computed || findUnknown(axis.formula, binding))
        continue;
      const int64_t wanted = KILN_TRY(kernel.sizeOf(axis, binding.specialization, binding.extents));
      KILN_TRY(checkAxis(parameter, *tensor, position, wanted));
    }
  }
  return llvm::Error::success();
}

llvm::Error addFileConstants(const Call &call, frontend::Specialization &given) {
  for (const kiln_argument *argument : call.fileConstants) {
    if (argument->kind == KILN_ARGUMENT_DTYPE)
      given.types[argument->name] = toInternal(argument->value.dtype);
    else
      given.constants[argument->name] = KILN_TRY(toConstant(*argument, argument->name));
  }
  return llvm::Error::success();
}

} // namespace

llvm::Error Deduction::deduce(const Call &call) {
  slots.resize(call.slots.size());
  for (unsigned slot = 0; slot < slots.size(); ++slot)
    if (call.slots[slot])
      KILN_TRY(takeGiven(call, slot));
  for (unsigned parameter = 0; parameter < call.handle.firstTypeSlot(); ++parameter) {
    if (!call.tensor(parameter))
      continue;
    KILN_TRY(takeDType(call, parameter));
    KILN_TRY(takeShape(call, parameter));
  }
  return llvm::Error::success();
}

llvm::Error Deduction::takeGiven(const Call &call, unsigned slot) {
  const KernelHandle &handle = call.handle;
  const kiln_argument &argument = *call.slots[slot];
  const llvm::StringRef name = handle.slotNames()[slot];
  if (slot >= handle.firstExtentSlot()) {
    if (!isExtent(argument.value.integer))
      return refuse(llvm::formatv("extent '{0}' is {1}, but it must be at least 0 and below 2^62",
                                  name, describe(argument)));
    slots[slot].value = argument.value.integer;
  } else if (slot >= handle.firstTypeSlot()) {
    const frontend::TypeParameter &type = *handle.signature().findTypeParameter(name);
    if (!llvm::is_contained(type.choices, toInternal(argument.value.dtype)))
      return refuse(llvm::formatv("type parameter '{0}' is {1}, but it must be one of {2}", name,
                                  describe(argument), listChoices(type)));
    slots[slot].value = int64_t{argument.value.dtype};
  } else if (handle.signature().parameters[slot].kind == Parameter::Kind::Const) {
    return toConstant(argument, name).moveInto(slots[slot].value);
  }
  return llvm::Error::success();
}

llvm::Error Deduction::takeDType(const Call &call, unsigned index) {
  const Parameter &parameter = call.handle.signature().parameters[index];
  const kiln_dtype given = call.tensor(index)->dtype;
  const support::DType dtype = toInternal(given);
  auto fail = [&](const llvm::Twine &wanted) {
    return refuse("argument '" + parameter.name + "' has dtype " + support::nameOf(dtype) +
                  ", but '" + parameter.text + "' needs " + wanted);
  };
  if (parameter.dtype)
    return dtype == *parameter.dtype ? llvm::Error::success()
                                     : fail(support::nameOf(*parameter.dtype));

  const frontend::TypeParameter *type =
      call.handle.signature().findTypeParameter(parameter.typeParameter);
  const unsigned slot = *call.handle.findSlot(type->name);
  if (!llvm::is_contained(type->choices, dtype))
    return fail("one of " + listChoices(*type));
  if (!slots[slot].value)
    slots[slot] = {int64_t{given}, index};
  else if (asDType(*slots[slot].value) != dtype)
    return fail(type->name + " = " + support::nameOf(asDType(*slots[slot].value)) +
                sourceOf(call, slot));
  return llvm::Error::success();
}

llvm::Error Deduction::takeShape(const Call &call, unsigned index) {
  const Parameter &parameter = call.handle.signature().parameters[index];
  const kiln_tensor &tensor = *call.tensor(index);
  for (auto [position, axis] : llvm::enumerate(parameter.shape)) {
    const int64_t extent = tensor.shape[position];
    if (!isExtent(extent))
      return refuse(llvm::formatv(
          "argument '{0}' has shape {1}, but an extent must be at least 0 and below 2^62",
          parameter.name, shapeText(tensor)));
    if (axis.kind == Axis::Kind::Computed)
      continue;
    const unsigned slot = *call.handle.findSlot(axis.formula.text);
    if (!slots[slot].value)
      slots[slot] = {extent, index};
    else if (*slots[slot].value != Constant(extent))
      return refuse(llvm::formatv("argument '{0}' has shape {1}, but '{2}' needs {3} = {4}{5}",
                                  parameter.name, shapeText(tensor), parameter.text,
                                  axis.formula.text, formatConstant(*slots[slot].value),
                                  sourceOf(call, slot)));
  }
  return llvm::Error::success();
}

std::string Deduction::sourceOf(const Call &call, unsigned slot) const {
  if (!slots[slot].source)
    return ", as given";
  return llvm::formatv(", as in '{0}'", call.handle.slotNames()[*slots[slot].source]);
}

llvm::Expected<Binding> bind(const Call &call, Missing missing) {
  Deduction deduction;
  KILN_TRY(deduction.deduce(call));
  const KernelHandle &handle = call.handle;
  Binding binding;
  frontend::Specialization given;
  KILN_TRY(addFileConstants(call, given));
  for (unsigned slot = 0; slot < call.slots.size(); ++slot) {
    const std::string name = handle.slotNames()[slot].str();
    const std::optional<Constant> &value = deduction.valueOf(slot);
    if (slot < handle.firstTypeSlot()) {
      if (value)
        given.constants[name] = *value;
      if (call.slots[slot] && handle.signature().parameters[slot].optional)
        given.present.insert(name);
    } else if (value && slot < handle.firstExtentSlot()) {
      given.types[name] = asDType(*value);
    } else if (value) {
      binding.extents[name] = std::get<int64_t>(*value);
      if (!isMentioned(call, name))
        given.present.insert(name);
    }
  }

  const frontend::Kernel &kernel = handle.kernel();
  KILN_TRY((missing == Missing::Guess ? kernel.completeForTrial(std::move(given), binding.extents)
                                      : kernel.complete(std::move(given), binding.extents))
               .moveInto(binding.specialization));
  KILN_TRY(checkComputedAxes(call, binding));
  return binding;
}

llvm::Error shapeOf(const frontend::Kernel &kernel, const Parameter &parameter,
                    const Binding &binding, llvm::MutableArrayRef<int64_t> shape) {
  for (auto [axis, extent] : llvm::zip_equal(parameter.shape, shape)) {
    if (const std::string *unknown = findUnknown(axis.formula, binding))
      return missingExtent(*unknown);
    extent = KILN_TRY(kernel.sizeOf(axis, binding.specialization, binding.extents));
  }
  return llvm::Error::success();
}

llvm::Error checkAxis(const Parameter &parameter, const kiln_tensor &tensor, size_t axis,
                      int64_t wanted) {
  if (tensor.shape[axis] == wanted)
    return llvm::Error::success();
  const frontend::Formula &formula = parameter.shape[axis].formula;
  return refuse(llvm::formatv("argument '{0}' has shape {1}, but '{2}' needs {3}{4} on axis {5}",
                              parameter.name, shapeText(tensor), parameter.text,
                              formula.names.empty() ? "" : formula.text + " = ", wanted, axis));
}

llvm::Error missingExtent(llvm::StringRef name) {
  return refuse("extent '" + name + "' has no value, since no tensor that was given has it as a " +
                "whole axis; give it by name");
}

} // namespace kiln::runtime
