#include "runtime/device/cpu/ElementIndex.h"

#include "llvm/ADT/STLExtras.h"

namespace kiln::runtime::cpu {

ElementIndex::ElementIndex(const CheckedTensor &tensor)
    : tensor(tensor), lowest(reinterpret_cast<uintptr_t>(tensor.data)) {
  if (llvm::is_contained(tensor.shape, 0)) {
    elements = 0;
    return;
  }
  const int64_t elementBytes = support::byteSize(tensor.dtype);
  const bool isWritten = tensor.access != CheckedTensor::Access::In;
  for (size_t i = tensor.shape.size(); i-- > 0;) {
    const int64_t extent = tensor.shape[i], stride = tensor.strides[i];
    if (extent > 1)
      axes.push_back({extent, std::abs(stride) * elementBytes, stride < 0, elements});
    // With strides of 0, a view that is only read may have more elements than can be counted.
    elements *= isWritten ? extent : 1;
  }
  llvm::sort(axes, [](const Axis &a, const Axis &b) { return a.step > b.step; });

  bool isNested = true;
  spanBytes = elementBytes;
  for (const Axis &axis : llvm::reverse(axes)) {
    const uint64_t reach = (axis.extent - 1) * axis.step;
    isNested &= static_cast<uint64_t>(axis.step) >= spanBytes;
    spanBytes += reach;
    lowest -= axis.isReversed ? reach : 0;
  }
  if (isWritten && !isNested)
    listOffsets();
}

void ElementIndex::listOffsets() {
  offsets.reserve(elements);
  for (int64_t element = 0; element < elements; ++element) {
    uint64_t offset = 0;
    for (const Axis &axis : axes) {
      const int64_t index = element / axis.weight % axis.extent;
      offset += (axis.isReversed ? axis.extent - 1 - index : index) * axis.step;
    }
    offsets.emplace_back(offset, element);
  }
  llvm::sort(offsets);
}

bool ElementIndex::spans(uint64_t address, uint64_t bytes) const {
  return bytes <= spanBytes && address - lowest <= spanBytes - bytes;
}

std::optional<int64_t> ElementIndex::find(uint64_t address) const {
  if (!spans(address, 1))
    return std::nullopt;
  uint64_t offset = address - lowest;
  if (!offsets.empty()) {
    const auto found = llvm::lower_bound(offsets, std::pair(offset, int64_t{0}));
    return found != offsets.end() && found->first == offset ? std::optional(found->second)
                                                            : std::nullopt;
  }
  int64_t element = 0;
  for (const Axis &axis : axes) {
    const auto steps = static_cast<int64_t>(offset / axis.step);
    if (steps >= axis.extent)
      return std::nullopt;
    offset %= axis.step;
    element += (axis.isReversed ? axis.extent - 1 - steps : steps) * axis.weight;
  }
  return offset == 0 ? std::optional(element) : std::nullopt;
}

std::string ElementIndex::describe(int64_t element) const {
  std::string indices;
  for (int64_t extent : llvm::reverse(tensor.shape)) {
    indices.insert(0, std::to_string(element % extent) + (indices.empty() ? "" : ", "));
    element /= extent;
  }
  return tensor.name + "[" + (indices.empty() ? "()" : indices) + "]";
}

} // namespace kiln::runtime::cpu
