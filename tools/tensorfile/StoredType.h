// A tensor's type as a .safetensors header has it, so that one can be copied whatever its dtype.
#pragma once

#include "tools/tensorfile/ElementType.h"
#include "tools/tensorfile/HostTensor.h"

namespace kiln::tensorfile {

struct StoredType {
  std::string dtype;
  std::vector<int64_t> shape;

  StoredType() = default;
  StoredType(std::string dtype, std::vector<int64_t> shape)
      : dtype(std::move(dtype)), shape(std::move(shape)) {}
  /// Implicit, since the format has every type of Kiln's.
  StoredType(const TensorType &type)
      : StoredType(elementTypeOf(type.dtype).safetensors.str(), type.shape) {}

  /// An element's. Zero if the format has no such dtype.
  unsigned bits() const {
    // Those that Kiln cannot compute with.
    static constexpr std::pair<llvm::StringRef, unsigned> kOthers[] = {
        {"F4", 4},          {"F6_E2M3", 6},     {"F6_E3M2", 6}, {"F8_E8M0", 8},
        {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}, {"C64", 64}};
    for (auto [name, width] : kOthers)
      if (name == dtype)
        return width;
    const ElementType *type = findElementType(&ElementType::safetensors, llvm::StringRef(dtype));
    return type ? 8 * type->size : 0;
  }

  /// Empty unless the elements fill a whole number of bytes, and fewer than 2^63.
  std::optional<int64_t> byteSize() const {
    const std::optional<int64_t> count = TensorType{DType::U8, shape}.byteSize();
    const __int128_t total = __int128_t{count.value_or(0)} * bits();
    if (!count || bits() == 0 || total % 8 != 0 || total / 8 > INT64_MAX)
      return std::nullopt;
    return static_cast<int64_t>(total / 8);
  }

  bool operator==(const StoredType &) const = default;
};

} // namespace kiln::tensorfile
