#include "runtime/launch/ShapeClass.h"

#include "runtime/launch/View.h"

#include "llvm/Support/MathExtras.h"

namespace kiln::runtime {
namespace {

using support::Assumption;
using support::Axis;
using support::Parameter;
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
        tensor ? reinterpret_cast<uintptr_t>(tensor->data) % support::kMaxAccessBytes == 0
               : friendly;
    return multipleOf(aligned && !isSmall(parameters[index]) ? support::kMaxAccessBytes
                                                             : elementSize(index));
  }

  Assumption classifyStride(unsigned index, unsigned axis) const {
    const Parameter &parameter = parameters[index];
    llvm::ArrayRef<Axis> later = llvm::ArrayRef(parameter.shape).drop_front(axis + 1);
    const std::optional<int64_t> dense = productAfter(parameter, axis);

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
    const int64_t vector = support::kMaxAccessBytes / elementSize(index);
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
  std::optional<int64_t> productAfter(const Parameter &tensor, size_t axis) const {
    int64_t result = 1;
    for (size_t later = axis + 1; later < tensor.shape.size(); ++later) {
      std::optional<int64_t> size = llvm::expectedToOptional(binding.sizeOf(tensor, later));
      if (!size || llvm::MulOverflow(result, *size, result))
        return std::nullopt;
    }
    return result;
  }

  int64_t elementSize(unsigned index) const {
    return support::byteSize(binding.specialization.dtypeOf(parameters[index]));
  }

  const Call &call;
  const Binding &binding;
  llvm::ArrayRef<Parameter> parameters;
  bool friendly;
};

} // namespace

std::vector<Guard> classify(const Call &call, const Binding &binding,
                            llvm::ArrayRef<support::Argument> arguments, Unseen unseen) {
  Classifier classifier(call, binding, unseen);
  std::vector<Guard> guards;
  guards.reserve(arguments.size());
  for (const support::Argument &argument : arguments)
    guards.push_back({argument, classifier.classify(argument)});
  return guards;
}

} // namespace kiln::runtime
