#include "runtime/launch/ShapeClass.h"

#include "runtime/launch/View.h"
#include "runtime/launch/Widths.h"

#include "llvm/Support/MathExtras.h"

namespace kiln::runtime {
namespace {

using support::Assumption;
using support::Axis;
using support::Parameter;
using Role = support::Argument::Role;

constexpr int64_t kFriendlyExtentMultiple = 256;

constexpr Assumption kNothing{};
Assumption equals(int64_t value) { return {Assumption::Kind::Equals, value}; }
Assumption multipleOf(int64_t value) { return {Assumption::Kind::MultipleOf, value}; }

/// The stride of an axis with one element means nothing, and producers fill in anything, as they do
/// for an empty tensor. Read it as what a longer axis would most likely have, so that no rows and
/// one row share their code with many.
int64_t likelyStride(const View &view, size_t axis) {
  const int64_t given = view.strides[axis];
  if (view.shape[axis] > 1 && (given != 0 || !view.empty()))
    return given;
  if (axis + 1 == view.shape.size())
    return std::max<int64_t>(given, 1);
  if (given == 1 && llvm::count(view.strides, 1) == 1 && view.strides.back() > 1)
    return 1; // One row of a column-major tensor.
  int64_t dense = 0;
  llvm::MulOverflow(likelyStride(view, axis + 1), std::max<int64_t>(view.shape[axis + 1], 1),
                    dense);
  return std::max(given, dense);
}

class Classifier {
public:
  Classifier(const Call &call, const Binding &binding, Unseen unseen)
      : call(call), binding(binding), widths(call, binding),
        parameters(call.handle.signature().parameters), friendly(unseen != Unseen::Anything),
        hasProducts(unseen == Unseen::FriendlyToProducts) {}

  /// Takes the guard of a tensor's address, and those of its strides after it.
  void classifyTensor(llvm::MutableArrayRef<Guard> guards) const {
    const unsigned index = *call.handle.findSlot(guards.front().argument.name);
    const Parameter &parameter = parameters[index];
    const int64_t size = elementSize(index);
    const llvm::MutableArrayRef<Guard> strides = guards.slice(1, parameter.shape.size());

    // One stride that is out of line puts rows out of line, whatever the rest happen to be. So the
    // rest then go untested, as does the address.
    int64_t alignment = widths.alignmentOfAddress(parameter);
    int64_t passedStrides = 0;
    bool hasUnitStride = false;
    for (Guard &guard : llvm::reverse(strides)) {
      const unsigned axis = guard.argument.axis;
      const std::optional<int64_t> dense = productAfter(parameter, axis);
      const kiln_tensor *tensor = call.tensor(index);
      const std::optional<int64_t> stride = tensor     ? likelyStride(View(*tensor), axis)
                                            : friendly ? dense
                                                       : std::nullopt;
      if (!stride && friendly) {
        guard.assumption = {Assumption::Kind::Contiguous};
      } else if (stride && ((stride == 1 && !std::exchange(hasUnitStride, true)) ||
                            (stride == dense && areCompiledInAfter(parameter, axis)))) {
        guard.assumption = equals(*stride);
      } else {
        passedStrides |= stride.value_or(1);
        alignment = std::min(alignment, widths.alignmentOfStride(parameter, axis));
      }
    }
    if (passedStrides % (alignment / size) != 0)
      alignment = size;
    for (Guard &guard : strides)
      if (guard.assumption.isPassed())
        guard.assumption = multipleOf(alignment / size);

    const kiln_tensor *tensor = call.tensor(index);
    const bool isAligned =
        tensor ? reinterpret_cast<uintptr_t>(tensor->data) % alignment == 0 : friendly;
    guards.front().assumption = multipleOf(isAligned ? alignment : size);
  }

  Assumption classifyExtent(const std::string &name) const {
    auto given = binding.extents.find(name);
    if (given == binding.extents.end())
      return friendly && follows(name) && (hasProducts || !widths.leads(name))
                 ? multipleOf(kFriendlyExtentMultiple)
                 : kNothing;
    if (call.handle.isFixed(name))
      return equals(given->second);
    return given->second % kExtentMultiple == 0 && widths.isTested(name)
               ? multipleOf(kExtentMultiple)
               : kNothing;
  }

private:
  /// Whether some axis but a first one reads this extent.
  bool follows(const std::string &extent) const {
    for (const Parameter &parameter : parameters)
      for (auto [position, axis] : llvm::enumerate(parameter.shape))
        if (position > 0 && llvm::is_contained(axis.formula.names, extent))
          return true;
    return false;
  }

  bool areCompiledInAfter(const Parameter &tensor, size_t axis) const {
    for (const Axis &later : llvm::drop_begin(tensor.shape, axis + 1))
      for (const std::string &name : later.formula.names)
        if (!binding.specialization.constants.contains(name) && !call.handle.isFixed(name))
          return false;
    return true;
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
  const Widths widths;
  llvm::ArrayRef<Parameter> parameters;
  bool friendly;
  bool hasProducts;
};

} // namespace

std::vector<Guard> classify(const Call &call, const Binding &binding,
                            llvm::ArrayRef<support::Argument> arguments, Unseen unseen) {
  Classifier classifier(call, binding, unseen);
  std::vector<Guard> guards;
  guards.reserve(arguments.size());
  for (const support::Argument &argument : arguments)
    guards.push_back({argument, kNothing});
  for (auto [index, guard] : llvm::enumerate(guards)) {
    if (guard.argument.role == Role::Address)
      classifier.classifyTensor(llvm::MutableArrayRef(guards).drop_front(index));
    else if (guard.argument.role == Role::Extent)
      guard.assumption = classifier.classifyExtent(guard.argument.name);
  }
  return guards;
}

} // namespace kiln::runtime
