#include "runtime/ShapeClass.h"

#include "runtime/View.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace kiln::runtime {
namespace {

using frontend::Axis;
using frontend::Parameter;
using support::Assumption;
using Role = support::Argument::Role;

constexpr int64_t kExtentMultiple = 16;
constexpr int64_t kFriendlyExtentMultiple = 256;

constexpr Assumption kNothing{};
Assumption equals(int64_t value) { return {Assumption::Kind::Equals, value}; }
Assumption multipleOf(int64_t value) { return {Assumption::Kind::MultipleOf, value}; }

/// The stride of an axis with one element means nothing, and producers fill in anything. Read it
/// as what a longer axis would most likely have, so that one row shares its code with many.
int64_t likelyStride(const View &view, size_t axis) {
  if (view.shape[axis] > 1 && !view.empty())
    return view.strides[axis];
  if (axis + 1 == view.shape.size())
    return axis > 0 ? 1 : std::max<int64_t>(view.strides[axis], 1);
  int64_t dense = 0;
  llvm::MulOverflow(likelyStride(view, axis + 1), std::max<int64_t>(view.shape[axis + 1], 1),
                    dense);
  return std::max(view.strides[axis], dense);
}

class Classifier {
public:
  Classifier(const Call &call, const Binding &binding, Unseen unseen)
      : call(call), binding(binding), parameters(call.handle.signature().parameters),
        friendly(unseen == Unseen::Friendly) {}

  Assumption classify(const support::Argument &argument) const {
    if (argument.role == Role::Scalar)
      return kNothing;
    if (argument.role == Role::Extent)
      return classifyExtent(argument.name);
    const unsigned index = *call.handle.findSlot(argument.name);
    return argument.role == Role::Address ? classifyAddress(index)
                                          : classifyStride(index, argument.axis);
  }

private:
  Assumption classifyAddress(unsigned index) const {
    const kiln_tensor *tensor = call.tensor(index);
    const bool aligned =
        tensor ? reinterpret_cast<uintptr_t>(tensor->data) % kVectorBytes == 0 : friendly;
    return multipleOf(aligned && !isSmall(parameters[index]) ? kVectorBytes : elementSize(index));
  }

  Assumption classifyStride(unsigned index, unsigned axis) const {
    const Parameter &parameter = parameters[index];
    llvm::ArrayRef<Axis> later = llvm::ArrayRef(parameter.shape).drop_front(axis + 1);
    const std::optional<int64_t> dense = product(later);

    int64_t stride = 0;
    if (const kiln_tensor *tensor = call.tensor(index))
      stride = likelyStride(View(*tensor), axis);
    else if (friendly && dense)
      stride = *dense;
    else
      return friendly ? Assumption{Assumption::Kind::Contiguous} : kNothing;

    if (stride == 1 || (stride == dense &&
                        llvm::all_of(later, [&](const Axis &next) { return isCompiledIn(next); })))
      return equals(stride);
    const int64_t vector = kVectorBytes / elementSize(index);
    return stride % vector == 0 && !isSmall(parameter) ? multipleOf(vector) : kNothing;
  }

  Assumption classifyExtent(const std::string &name) const {
    bool leads = false;
    bool follows = false;
    for (const Parameter &parameter : parameters) {
      for (auto [position, axis] : llvm::enumerate(parameter.shape)) {
        if (llvm::is_contained(axis.formula.names, name)) {
          leads |= position == 0 && parameter.shape.size() > 1;
          follows |= position > 0;
        }
      }
    }
    auto given = binding.extents.find(name);
    if (given == binding.extents.end())
      return friendly && follows && !leads ? multipleOf(kFriendlyExtentMultiple) : kNothing;
    if (call.handle.isFixed(name))
      return equals(given->second);
    return !leads && given->second % kExtentMultiple == 0 ? multipleOf(kExtentMultiple) : kNothing;
  }

  /// Whether a tensor has rank 0, or one value for each row of another, as `i64[M]` has beside
  /// `T[M, V]`. Its alignment gains nothing, and it often moves with the batch size.
  bool isSmall(const Parameter &tensor) const {
    auto sameAxis = [](const Axis &a, const Axis &b) { return a.formula.text == b.formula.text; };
    auto isNamed = [](const Axis &axis) { return !axis.formula.names.empty(); };
    return tensor.shape.empty() || llvm::any_of(parameters, [&](const Parameter &other) {
             return other.shape.size() > tensor.shape.size() &&
                    std::equal(tensor.shape.begin(), tensor.shape.end(), other.shape.begin(),
                               sameAxis) &&
                    llvm::any_of(llvm::drop_begin(other.shape, tensor.shape.size()), isNamed);
           });
  }

  bool isCompiledIn(const Axis &axis) const {
    return llvm::all_of(axis.formula.names, [&](const std::string &name) {
      return binding.specialization.constants.contains(name) || call.handle.isFixed(name);
    });
  }

  /// None where an extent is not known.
  std::optional<int64_t> product(llvm::ArrayRef<Axis> axes) const {
    int64_t result = 1;
    for (const Axis &axis : axes) {
      std::optional<int64_t> size = llvm::expectedToOptional(
          call.handle.kernel().sizeOf(axis, binding.specialization, binding.extents));
      if (!size || llvm::MulOverflow(result, *size, result))
        return std::nullopt;
    }
    return result;
  }

  int64_t elementSize(unsigned index) const {
    return support::byteSize(
        call.handle.kernel().dtypeOf(parameters[index], binding.specialization));
  }

  const Call &call;
  const Binding &binding;
  llvm::ArrayRef<Parameter> parameters;
  bool friendly;
};

} // namespace

std::vector<Assumption> classify(const Call &call, const Binding &binding,
                                 llvm::ArrayRef<support::Argument> arguments, Unseen unseen) {
  Classifier classifier(call, binding, unseen);
  std::vector<Assumption> assumptions;
  for (const support::Argument &argument : arguments)
    assumptions.push_back(classifier.classify(argument));
  return assumptions;
}

std::string describe(const support::Argument &argument) {
  if (argument.role == Role::Stride)
    return llvm::formatv("{0}.stride({1})", argument.name, argument.axis);
  return argument.name;
}

std::string describe(const support::Argument &argument, const Assumption &assumption) {
  const std::string name = describe(argument);
  const std::string value = std::to_string(assumption.value);
  if (argument.role == Role::Address)
    return name + " is " + value + "-byte aligned";
  if (assumption.kind == Assumption::Kind::Contiguous)
    return name + " is the product of the later extents";
  if (assumption.kind == Assumption::Kind::Equals)
    return name + " = " + value;
  return assumption == kNothing ? name + kNoAssumption : name + " is a multiple of " + value;
}

} // namespace kiln::runtime
