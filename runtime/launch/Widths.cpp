#include "runtime/launch/Widths.h"

#include <numeric>

namespace kiln::runtime {
namespace {

using support::Axis;
using support::kMaxAccessBytes;
using support::Parameter;

constexpr int64_t kLargeExtent = 1 << 20;
constexpr double kMinorRatio = 16;
/// Work on vectors shorter than this takes less time than its launch, however it is compiled.
constexpr double kLongVector = 4096;

bool reads(const Axis &axis, llvm::StringRef name) {
  return llvm::is_contained(axis.formula.names, name);
}

bool reads(const Parameter &tensor, llvm::StringRef name) {
  return llvm::any_of(tensor.shape, [&](const Axis &axis) { return reads(axis, name); });
}

} // namespace

Widths::Widths(const Call &call, const Binding &binding)
    : signature(call.handle.signature()), binding(binding) {
  for (const Parameter &parameter : signature.parameters) {
    if (parameter.kind == Parameter::Kind::Tensor && binding.specialization.has(parameter)) {
      tensors.push_back(&parameter);
      hasRows |= parameter.shape.size() > 1;
    }
  }
  for (const std::string &extent : signature.extents)
    large.emplace(extent, kLargeExtent);
  for (const Parameter *tensor : tensors)
    if (tensor->shape.size() > 1 || !hasRows)
      addWidthsOf(*tensor);
}

void Widths::addWidthsOf(const Parameter &tensor) {
  const std::optional<size_t> axis = innermostCount(tensor);
  if (!axis)
    return;
  const bool isLast = *axis + 1 == tensor.shape.size();
  if (!isLast && (*axis == 0 || alignmentAfter(tensor, *axis) == kMaxAccessBytes))
    return;
  if (isMinor(tensor))
    return;
  for (const std::string &name : tensor.shape[*axis].formula.names) {
    auto startsWithIt = [&](const Parameter *other) {
      return !other->shape.empty() && other->shape.front().formula.text == name;
    };
    if (isExtent(name) && (isLast || llvm::none_of(tensors, startsWithIt)))
      widths.emplace_back(name);
  }
}

bool Widths::isTested(llvm::StringRef extent) const {
  auto isShort = [&](const Parameter *tensor) {
    return elementsOf(*tensor, binding.extents).value_or(kLongVector) < kLongVector;
  };
  // A tile is sized by it, as in `const BLOCK = next_pow2(D)`, so it may be a part of a row.
  auto isSizedByIt = [&](const Parameter &parameter) {
    return parameter.kind == Parameter::Kind::Const && parameter.defaultValue &&
           llvm::is_contained(parameter.defaultValue->names, extent);
  };
  if (leads(extent) || (!hasRows && llvm::all_of(tensors, isShort)))
    return false;
  return llvm::is_contained(widths, extent) || llvm::any_of(signature.parameters, isSizedByIt);
}

bool Widths::leads(llvm::StringRef extent) const {
  return llvm::any_of(signature.parameters, [&](const Parameter &parameter) {
    return parameter.shape.size() > 1 && reads(parameter.shape.front(), extent);
  });
}

int64_t Widths::alignmentOfAddress(const Parameter &tensor) const {
  if (tensor.shape.empty())
    return support::byteSize(binding.specialization.dtypeOf(tensor));
  const std::optional<size_t> count = innermostCount(tensor);
  return count && isMinor(tensor) ? alignmentAfter(tensor, *count) : kMaxAccessBytes;
}

int64_t Widths::alignmentOfStride(const Parameter &tensor, size_t axis) const {
  const std::optional<size_t> count = innermostCount(tensor);
  return count && axis < *count ? alignmentAfter(tensor, *count) : kMaxAccessBytes;
}

std::optional<size_t> Widths::innermostCount(const Parameter &tensor) const {
  auto isCount = [&](const std::string &name) {
    return isExtent(name) && !llvm::is_contained(widths, name);
  };
  const std::optional<size_t> axis = innermostExtent(tensor);
  return axis && llvm::any_of(tensor.shape[*axis].formula.names, isCount) ? axis : std::nullopt;
}

bool Widths::isExtent(const std::string &name) const { return large.contains(name); }

bool Widths::readsAnExtent(const Axis &axis) const {
  return llvm::any_of(axis.formula.names, [&](const std::string &name) { return isExtent(name); });
}

std::optional<size_t> Widths::innermostExtent(const Parameter &tensor) const {
  for (size_t axis = tensor.shape.size(); axis-- > 0;)
    if (readsAnExtent(tensor.shape[axis]))
      return axis;
  return std::nullopt;
}

/// Of the size of one step along `axis`, after which all axes are constant.
int64_t Widths::alignmentAfter(const Parameter &tensor, size_t axis) const {
  int64_t bytes = support::byteSize(binding.specialization.dtypeOf(tensor));
  for (size_t later = axis + 1; later < tensor.shape.size(); ++later)
    bytes =
        bytes *
        (llvm::expectedToOptional(binding.sizeOf(tensor, later)).value_or(1) % kMaxAccessBytes) %
        kMaxAccessBytes;
  return std::gcd(bytes, int64_t{kMaxAccessBytes});
}

/// Whether a tensor is a small part of the traffic, as one value for each row of another is.
bool Widths::isMinor(const Parameter &tensor) const {
  return llvm::any_of(tensors, [&](const Parameter *other) {
    return other != &tensor && isMinorBeside(tensor, *other);
  });
}

bool Widths::isMinorBeside(const Parameter &tensor, const Parameter &other) const {
  auto hasExtentsOf = [&](const Parameter &one, const Parameter &another) {
    return llvm::all_of(signature.extents, [&](const std::string &extent) {
      return reads(one, extent) || !reads(another, extent);
    });
  };
  auto isFurther = [&](const Axis &axis) {
    return !axis.formula.names.empty() &&
           llvm::none_of(axis.formula.names,
                         [&](const std::string &name) { return reads(tensor, name); });
  };
  if (!hasExtentsOf(other, tensor))
    return false;
  // A further first axis does not count, since it may stack just a few parts.
  auto isNamed = [](const Axis &axis) { return !axis.formula.names.empty(); };
  auto varies = [&](const Axis &axis) { return readsAnExtent(axis); };
  if (llvm::count_if(other.shape, isNamed) > llvm::count_if(tensor.shape, varies) &&
      llvm::any_of(llvm::drop_begin(other.shape), isFurther))
    return true;
  if (!hasExtentsOf(tensor, other))
    return false;
  const std::optional<double> own = elementsOf(tensor, large), others = elementsOf(other, large);
  return own && others && *own * kMinorRatio <= *others;
}

std::optional<double> Widths::elementsOf(const Parameter &tensor,
                                         const support::Extents &extents) const {
  double elements = 1;
  for (const support::LoweredFormula &axis : binding.formulasOf(tensor).shape) {
    const std::optional<uint64_t> size = axis.evaluate(binding.specialization, extents);
    if (!size)
      return std::nullopt;
    elements *= static_cast<double>(*size);
  }
  return elements;
}

} // namespace kiln::runtime
