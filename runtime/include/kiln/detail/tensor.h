// Element types, shapes and views of the caller's memory. A part of <kiln/kiln.h>.
#pragma once

#include <kiln/detail/device.h>

#include <algorithm>
#include <array>
#include <optional>
#include <type_traits>
#include <vector>

namespace kiln {

enum class DType : kiln_dtype {
  Bool = KILN_BOOL,
  I8 = KILN_I8,
  I16 = KILN_I16,
  I32 = KILN_I32,
  I64 = KILN_I64,
  U8 = KILN_U8,
  U16 = KILN_U16,
  U32 = KILN_U32,
  U64 = KILN_U64,
  F16 = KILN_F16,
  BF16 = KILN_BF16,
  F32 = KILN_F32,
  F64 = KILN_F64,
  F8E4M3 = KILN_F8E4M3,
  F8E5M2 = KILN_F8E5M2,
  F4E2M1 = KILN_F4E2M1, ///< For type parameters: no tensor has it.
};

namespace detail {

inline std::optional<DType> optionalDType(kiln_dtype dtype) {
  return dtype == KILN_NO_DTYPE ? std::nullopt : std::optional(static_cast<DType>(dtype));
}

template <typename T>
constexpr DType dtypeOf() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "give this tensor's DType");
  constexpr int log2Size = sizeof(T) == 8 ? 3 : static_cast<int>(sizeof(T) / 2);
  if (std::is_same_v<std::remove_cv_t<T>, bool>)
    return DType::Bool;
  if (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? DType::F32 : DType::F64;
  return static_cast<DType>((std::is_signed_v<T> ? KILN_I8 : KILN_U8) + log2Size);
}

template <typename T, typename = void>
inline constexpr bool kIsManaged = false;
template <typename T>
inline constexpr bool kIsManaged<T, std::void_t<decltype(T::dl_tensor)>> = true;
template <typename T, typename = void>
inline constexpr bool kIsVersioned = false;
template <typename T>
inline constexpr bool kIsVersioned<T, std::void_t<decltype(T::version)>> = true;

} // namespace detail

/// The spelling in source, such as "bf16".
inline const char *nameOf(DType dtype) { return kiln_dtype_name(static_cast<kiln_dtype>(dtype)); }
inline std::optional<DType> parseDType(const std::string &name) {
  return detail::optionalDType(kiln_dtype_from_name(name.c_str()));
}
/// In bytes.
inline size_t sizeOf(DType dtype) { return kiln_dtype_size(static_cast<kiln_dtype>(dtype)); }

/// Extents or strides: `{rows, columns}` of any integer types, or a vector. It never allocates.
class Shape {
public:
  static constexpr size_t kMaxRank = 8;

  Shape() = default;
  template <typename... Integers,
            typename = std::enable_if_t<(std::is_integral_v<Integers> && ...)>>
  Shape(Integers... list) : values{static_cast<int64_t>(list)...}, rank(sizeof...(list)) {}
  Shape(const std::vector<int64_t> &list) : Shape(list.data(), list.size()) {}
  Shape(const int64_t *list, size_t size) : rank(size) {
    if (size > kMaxRank)
      throw Error(Status::Argument, "a tensor has " + std::to_string(size) +
                                        " axes, and the limit is " + std::to_string(kMaxRank));
    if (size > 0 && !list)
      throw Error(Status::Argument, "a tensor has " + std::to_string(size) + " axes, but no shape");
    std::copy_n(list, size, values.begin());
  }

  size_t size() const { return rank; }
  bool empty() const { return rank == 0; }
  const int64_t *begin() const { return values.data(); }
  const int64_t *end() const { return values.data() + rank; }
  int64_t operator[](size_t axis) const { return values[axis]; }
  int64_t &operator[](size_t axis) { return values[axis]; }

  /// The product of the extents.
  int64_t elements() const {
    uint64_t product = 1;
    for (int64_t extent : *this)
      product *= static_cast<uint64_t>(extent);
    return static_cast<int64_t>(product);
  }

  friend bool operator==(const Shape &a, const Shape &b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator!=(const Shape &a, const Shape &b) { return !(a == b); }

private:
  std::array<int64_t, kMaxRank> values{};
  size_t rank = 0;
};

/// A view of the caller's memory. Strides count elements; without them it is contiguous. A view
/// made from a pointer to const cannot be an output.
class Tensor {
public:
  template <typename T>
  Tensor(T *data, DType dtype, const Shape &shape, const Shape &strides,
         Device device = Device::cpu())
      : address(const_cast<std::remove_cv_t<T> *>(data)), type(dtype), extents(shape),
        steps(strides), place(device), readOnly(std::is_const_v<T>) {
    if (strides.size() != shape.size())
      throw Error(Status::Argument, "a tensor has " + std::to_string(shape.size()) + " axes but " +
                                        std::to_string(strides.size()) + " strides");
  }
  template <typename T>
  Tensor(T *data, DType dtype, const Shape &shape, Device device = Device::cpu())
      : Tensor(data, dtype, shape, contiguousStrides(shape), device) {}

  /// These take the dtype from the pointer.
  template <typename T>
  Tensor(T *data, const Shape &shape, Device device = Device::cpu())
      : Tensor(data, detail::dtypeOf<T>(), shape, device) {}
  template <typename T>
  Tensor(T *data, const Shape &shape, const Shape &strides, Device device = Device::cpu())
      : Tensor(data, detail::dtypeOf<T>(), shape, strides, device) {}

  /// The start of a buffer, contiguous.
  Tensor(const Buffer &buffer, DType dtype, const Shape &shape)
      : Tensor(buffer.data(), dtype, shape, buffer.device()) {
    if (shape.elements() > 0 &&
        sizeOf(dtype) > buffer.size() / static_cast<size_t>(shape.elements()))
      throw Error(Status::Argument, std::to_string(shape.elements()) + " elements of " +
                                        nameOf(dtype) + " do not fit a buffer of " +
                                        std::to_string(buffer.size()) + " bytes");
  }

  explicit Tensor(const kiln_tensor &view)
      : Tensor(view.data, static_cast<DType>(view.dtype),
               Shape(view.shape, static_cast<size_t>(view.rank)), Device(view.device)) {
    if (view.strides)
      steps = Shape(view.strides, extents.size());
    readOnly = (view.flags & KILN_TENSOR_READ_ONLY) != 0;
  }

  /// Views a `DLTensor`, `DLManagedTensor` or `DLManagedTensorVersioned`, and does not own it.
  template <typename DLPack>
  static Tensor fromDLPack(const DLPack &tensor) {
    kiln_tensor view{};
    if constexpr (std::is_pointer_v<DLPack>) {
      return fromDLPack(*tensor);
    } else if constexpr (detail::kIsVersioned<DLPack>) {
      detail::check(kiln_tensor_from_dlpack_versioned(&tensor, &view));
    } else if constexpr (detail::kIsManaged<DLPack>) {
      return fromDLPack(tensor.dl_tensor);
    } else {
      static_assert(sizeof tensor.byte_offset == 8, "this is not a DLPack tensor");
      detail::check(kiln_tensor_from_dlpack(&tensor, &view));
    }
    return Tensor(view);
  }

  void *data() const { return address; }
  DType dtype() const { return type; }
  const Shape &shape() const { return extents; }
  const Shape &strides() const { return steps; }
  Device device() const { return place; }

  /// Borrows this object's shape and strides.
  kiln_tensor raw() const {
    return {address,
            static_cast<kiln_dtype>(type),
            static_cast<int32_t>(extents.size()),
            extents.begin(),
            steps.begin(),
            place.raw(),
            readOnly ? uint64_t{KILN_TENSOR_READ_ONLY} : 0};
  }

private:
  static Shape contiguousStrides(Shape shape) {
    uint64_t stride = 1;
    for (size_t axis = shape.size(); axis-- > 0;)
      stride *= static_cast<uint64_t>(std::exchange(shape[axis], static_cast<int64_t>(stride)));
    return shape;
  }

  void *address;
  DType type;
  Shape extents;
  Shape steps;
  Device place;
  bool readOnly;
};

} // namespace kiln
