#include "runtime/launch/Binding.h"

#include "runtime/interface/Failure.h"
#include "runtime/launch/Scalar.h"
#include "runtime/launch/View.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace kiln::runtime {
namespace {

using support::Axis;
using support::Constant;
using support::Parameter;

bool isExtent(int64_t value) { return value >= 0 && value < support::kExtentLimit; }

support::DType asDType(const Constant &value) {
  return toInternal(static_cast<kiln_dtype>(std::get<int64_t>(value)));
}

std::string listChoices(const support::TypeParameter &type) {
  return llvm::join(llvm::map_range(type.choices, support::nameOf), ", ");
}

std::string shapeText(const kiln_tensor &tensor) {
  return formatShape(llvm::ArrayRef(tensor.shape, tensor.rank));
}

/// The first extent that the formula reads and that has no value.
const std::string *findUnknown(const support::Formula &formula, const Binding &binding) {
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
  for (auto [index, parameter] : llvm::enumerate(call.handle.signature().parameters)) {
    const kiln_tensor *tensor = call.tensor(index);
    for (auto [position, axis] : llvm::enumerate(parameter.shape)) {
      if (!tensor || axis.kind != Axis::Kind::Computed || findUnknown(axis.formula, binding))
        continue;
      const int64_t wanted = KILN_TRY(binding.sizeOf(parameter, position));
      KILN_TRY(checkAxis(parameter, *tensor, position, wanted));
    }
  }
  return llvm::Error::success();
}

llvm::Error addFileConstants(const Call &call, support::Specialization &given) {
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
    const support::TypeParameter &type = *handle.signature().findTypeParameter(name);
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

  const support::TypeParameter *type =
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

llvm::Expected<Choices> choicesOf(const Call &call) {
  Deduction deduction;
  KILN_TRY(deduction.deduce(call));
  const KernelHandle &handle = call.handle;
  Choices choices;
  support::Specialization &given = choices.given;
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
      choices.extents[name] = std::get<int64_t>(*value);
      if (!isMentioned(call, name))
        given.present.insert(name);
    }
  }
  return choices;
}

llvm::Expected<Binding> Binding::of(const Call &call) {
  return of(call, KILN_TRY(choicesOf(call)));
}

llvm::Expected<Binding> Binding::of(const Call &call, Choices choices) {
  const VariantSource &source = call.handle.source();
  Binding binding(source, KILN_TRY(source.formulas(choices.given)), std::move(choices.extents));
  KILN_TRY(binding.fillInConstants());
  KILN_TRY(checkComputedAxes(call, binding));
  return binding;
}

const support::Formulas::OfParameter &Binding::formulasOf(const Parameter &parameter) const {
  return formulas->parameters[source->interface().signature.indexOf(parameter)];
}

llvm::Error Binding::fillInConstants() {
  for (const Parameter &parameter : source->interface().signature.parameters) {
    if (parameter.kind != Parameter::Kind::Const ||
        specialization.constants.contains(parameter.name))
      continue;
    const support::LoweredFormula &formula = formulasOf(parameter).defaultValue;
    const std::optional<uint64_t> bits = formula.evaluate(specialization, extents);
    const Constant value =
        bits ? support::constantOf(formula.dtype(), *bits)
             : KILN_TRY(source->constant(parameter.name, specialization, extents));
    specialization.constants.emplace(parameter.name, value);
  }
  return llvm::Error::success();
}

llvm::Expected<int64_t> Binding::sizeOf(const Parameter &tensor, size_t axis) const {
  if (std::optional<uint64_t> size =
          formulasOf(tensor).shape[axis].evaluate(specialization, extents))
    return static_cast<int64_t>(*size);
  return source->sizeOf(tensor, axis, specialization, extents);
}

llvm::Error Binding::shapeOf(const Parameter &tensor, llvm::MutableArrayRef<int64_t> shape) const {
  for (auto [position, axis] : llvm::enumerate(tensor.shape)) {
    if (const std::string *unknown = findUnknown(axis.formula, *this))
      return missingExtent(*unknown);
    shape[position] = KILN_TRY(sizeOf(tensor, position));
  }
  return llvm::Error::success();
}

llvm::Expected<uint64_t> Binding::defaultOf(const Parameter &scalar) const {
  const support::LoweredFormula &formula = formulasOf(scalar).defaultValue;
  if (std::optional<uint64_t> bits = formula.evaluate(specialization, extents))
    return scalarBits(formula, *bits);
  return source->defaultOf(scalar, specialization, extents);
}

llvm::Expected<Constant> Binding::constant(llvm::StringRef name) const {
  if (auto found = specialization.constants.find(std::string_view(name));
      found != specialization.constants.end())
    return found->second;
  return source->constant(name, specialization, {});
}

llvm::Error checkAxis(const Parameter &parameter, const kiln_tensor &tensor, size_t axis,
                      int64_t wanted) {
  if (tensor.shape[axis] == wanted)
    return llvm::Error::success();
  const support::Formula &formula = parameter.shape[axis].formula;
  return refuse(llvm::formatv("argument '{0}' has shape {1}, but '{2}' needs {3}{4} on axis {5}",
                              parameter.name, shapeText(tensor), parameter.text,
                              formula.names.empty() ? "" : formula.text + " = ", wanted, axis));
}

std::string describeDefault(const Parameter &constant, const Constant &value) {
  const llvm::StringRef text = constant.defaultValue->text;
  const bool bindsLoosely = text.find_first_of("<=>") != llvm::StringRef::npos ||
                            llvm::any_of(std::array{" if ", " and ", " or ", "not "},
                                         [&](const char *word) { return text.contains(word); });
  return llvm::formatv(bindsLoosely ? "({0}) == {1}" : "{0} == {1}", text, formatConstant(value));
}

uint64_t scalarBits(const support::LoweredFormula &formula, uint64_t result) {
  return result & llvm::maxUIntN(support::bitWidth(formula.dtype()));
}

llvm::Error missingExtent(llvm::StringRef name) {
  return refuse("extent '" + name + "' has no value, since no tensor that was given has it as a " +
                "whole axis; give it by name");
}

} // namespace kiln::runtime
