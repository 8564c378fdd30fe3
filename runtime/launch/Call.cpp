#include "runtime/launch/Call.h"

#include "runtime/interface/Failure.h"
#include "runtime/launch/Scalar.h"
#include "runtime/launch/View.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {
namespace {

using support::Parameter;

/// A wrong rank past this is more likely a wrong number than the length of a shape.
constexpr size_t kMostAxesShown = 8;

bool isType(const kiln_argument &argument) {
  return argument.kind == KILN_ARGUMENT_DTYPE && isDType(argument.value.dtype);
}

llvm::Error checkTensor(const Parameter &parameter, const kiln_tensor *tensor) {
  auto fail = [&](const llvm::Twine &what) {
    return refuse("argument '" + parameter.name + "' " + what);
  };
  if (!tensor)
    return fail("is said to be a tensor, but is a null pointer");
  if (tensor->rank > 0 && !tensor->shape)
    return fail("is a tensor with no shape");
  if (const auto rank = static_cast<size_t>(tensor->rank); rank != parameter.shape.size()) {
    const std::string shape =
        rank <= kMostAxesShown
            ? "shape " + formatShape(llvm::ArrayRef(tensor->shape, rank)) + ", of "
            : "";
    return fail(llvm::formatv("has {0}rank {1}, but '{2}' has rank {3}", shape, tensor->rank,
                              parameter.text, parameter.shape.size()));
  }
  if (!isDType(tensor->dtype) || tensor->dtype == KILN_F4E2M1)
    return fail("has dtype " + llvm::Twine(tensor->dtype) + ", which no tensor can have");
  if ((tensor->device.kind != KILN_CPU && tensor->device.kind != KILN_CUDA) ||
      tensor->device.index < 0)
    return fail(llvm::formatv("is on device {0} of kind {1}, which does not exist",
                              tensor->device.index, tensor->device.kind));
  if (const uint64_t unknown = tensor->flags & ~kKnownTensorFlags; unknown != 0)
    return fail(llvm::formatv("has the flags {0:x}, which this Kiln does not know", unknown));
  if ((tensor->flags & KILN_TENSOR_READ_ONLY) != 0 && parameter.access != support::Access::In)
    return fail("is read-only, but the kernel writes '" + parameter.text + "'");
  return llvm::Error::success();
}

llvm::Error refuseKind(const KernelHandle &handle, unsigned slot, const kiln_argument &argument,
                       const char *wanted) {
  std::string text = llvm::formatv("argument '{0}' is {1}, but it must be {2}",
                                   handle.slotNames()[slot], describe(argument), wanted);
  if (slot < handle.firstTypeSlot())
    text += ", for '" + handle.signature().parameters[slot].text + "'";
  return refuse(text);
}

llvm::Error givenTwice(const char *name) {
  return refuse(llvm::Twine("argument '") + name + "' is given twice");
}

} // namespace

llvm::Error Call::match(llvm::ArrayRef<kiln_argument> given) {
  arguments = given;
  const unsigned parameterCount = handle.firstTypeSlot();
  bool afterName = false;
  for (unsigned position = 0; position < arguments.size(); ++position) {
    const kiln_argument &argument = arguments[position];
    std::optional<unsigned> slot = position;
    if (argument.name) {
      afterName = true;
      slot = handle.findSlot(argument.name);
    } else if (afterName) {
      return refuse(llvm::formatv("argument {0} has no name, but follows one that has; put those "
                                  "without a name first",
                                  position + 1));
    } else if (position >= parameterCount) {
      return refuse(llvm::formatv("kernel '{0}' has {1} parameters, but {2} arguments were given",
                                  handle.signature().name, parameterCount, arguments.size()));
    }

    if (!slot) {
      KILN_TRY(addFileConstant(argument));
    } else if (argument.kind != KILN_ARGUMENT_ABSENT) {
      if (slots[*slot])
        return givenTwice(argument.name);
      KILN_TRY(checkKind(*slot, argument));
      slots[*slot] = &argument;
    }
  }
  return llvm::Error::success();
}

llvm::Error Call::checkKind(unsigned slot, const kiln_argument &argument) const {
  auto expect = [&](bool fits, const char *wanted) {
    return fits ? llvm::Error::success() : refuseKind(handle, slot, argument, wanted);
  };
  if (slot >= handle.firstExtentSlot())
    return expect(argument.kind == KILN_ARGUMENT_INTEGER || argument.kind == KILN_ARGUMENT_UNSIGNED,
                  "an integer");
  if (slot >= handle.firstTypeSlot())
    return expect(isType(argument), "a dtype");

  const Parameter &parameter = handle.signature().parameters[slot];
  if (argument.kind == KILN_ARGUMENT_PRESENT && parameter.kind != Parameter::Kind::Const)
    return llvm::Error::success();
  if (parameter.kind != Parameter::Kind::Tensor)
    return expect(isNumber(argument), "a number");
  if (argument.kind != KILN_ARGUMENT_TENSOR)
    return expect(false, "a tensor");
  return checkTensor(parameter, argument.value.tensor);
}

llvm::Error Call::addFileConstant(const kiln_argument &argument) {
  if (!handle.hasFileConstant(argument.name))
    return handle.unknownName(argument.name);
  if (argument.kind == KILN_ARGUMENT_ABSENT)
    return llvm::Error::success();
  if (!isNumber(argument) && !isType(argument))
    return refuse(llvm::Twine("argument '") + argument.name + "' is " + describe(argument) +
                  ", but a constant must be a number or a dtype");
  for (const kiln_argument *earlier : fileConstants)
    if (llvm::StringRef(earlier->name) == argument.name)
      return givenTwice(argument.name);
  fileConstants.push_back(&argument);
  return llvm::Error::success();
}

llvm::Error Call::requireValues() const {
  for (auto [parameter, argument] : llvm::zip_first(handle.signature().parameters, slots)) {
    if (argument && argument->kind == KILN_ARGUMENT_PRESENT)
      return refuse("argument '" + parameter.name + "' is said to be present, but has no value");
    if (!argument && !parameter.optional && !parameter.defaultValue &&
        parameter.kind != Parameter::Kind::Const)
      return refuse(llvm::formatv("argument '{0}' is missing; kernel '{1}' declares '{2}'",
                                  parameter.name, handle.signature().name, parameter.text));
  }
  return llvm::Error::success();
}

kiln_device Call::device() const {
  for (unsigned parameter = 0; parameter < handle.firstTypeSlot(); ++parameter)
    if (const kiln_tensor *given = tensor(parameter); given && given->device.kind == KILN_CUDA)
      return given->device;
  return {KILN_CPU, 0};
}

std::string describe(const kiln_argument &argument) {
  switch (argument.kind) {
  case KILN_ARGUMENT_PRESENT:
    return "only said to be present";
  case KILN_ARGUMENT_TENSOR:
    return "a tensor";
  case KILN_ARGUMENT_BOOL:
    return formatConstant(argument.value.integer != 0);
  case KILN_ARGUMENT_INTEGER:
    return formatConstant(argument.value.integer);
  case KILN_ARGUMENT_UNSIGNED:
    return std::to_string(argument.value.unsigned_integer);
  case KILN_ARGUMENT_REAL:
    return formatConstant(argument.value.real);
  default:
    return isType(argument) ? support::nameOf(toInternal(argument.value.dtype)).str()
                            : "of no known kind";
  }
}

} // namespace kiln::runtime
