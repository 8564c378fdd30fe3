// The C ABI: element types and DLPack.
#include "runtime/api/Boundary.h"
#include "runtime/interface/DTypes.h"
#include "runtime/interface/Failure.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kiln;
using namespace kiln::runtime;

namespace {

// DLPack's structs and numbers, which its ABI fixes. They are declared here because distributions
// ship no dlpack.h with the 8-bit floats.

struct DLPackTensor {
  void *data;
  int32_t deviceType;
  int32_t deviceIndex;
  int32_t rank;
  uint8_t typeCode;
  uint8_t bits;
  uint16_t lanes;
  const int64_t *shape;
  const int64_t *strides;
  uint64_t byteOffset;
};

struct DLPackVersioned {
  uint32_t major;
  uint32_t minor;
  void *manager;
  void (*deleter)(void *);
  uint64_t flags;
  DLPackTensor tensor;
};

constexpr uint64_t kReadOnlyFlag = 1;
/// No kernel takes more, so such a rank is a stray number.
constexpr int32_t kMostAxes = 4096;
enum DeviceType : int32_t { kCpu = 1, kCuda = 2, kCudaHost = 3, kCudaManaged = 13 };

/// DLPack tells the types of one code apart by their size.
std::optional<unsigned> typeCodeOf(support::DType dtype) {
  switch (dtype) {
  case support::DType::BF16:
    return 4;
  case support::DType::Bool:
    return 6;
  case support::DType::F8E4M3:
    return 10;
  case support::DType::F8E5M2:
    return 12;
  case support::DType::F4E2M1:
    return std::nullopt;
  default:
    return support::isSigned(dtype) ? 0 : support::isUnsigned(dtype) ? 1 : 2;
  }
}

llvm::Error view(const DLPackTensor &from, uint64_t flags, kiln_tensor &to) {
  const auto *dtype = llvm::find_if(support::kAllDTypes, [&](support::DType candidate) {
    return typeCodeOf(candidate) == from.typeCode && 8 * support::byteSize(candidate) == from.bits;
  });
  if (dtype == support::kAllDTypes.end() || from.lanes != 1)
    return refuse(llvm::formatv("Kiln has no dtype for DLPack's code {0}, {1} bits and {2} lanes",
                                +from.typeCode, +from.bits, from.lanes));
  const bool onGpu = from.deviceType == kCuda || from.deviceType == kCudaManaged;
  if (!onGpu && from.deviceType != kCpu && from.deviceType != kCudaHost)
    return refuse(llvm::formatv("DLPack's device type {0} is neither the CPU nor a CUDA device",
                                from.deviceType));
  if (from.rank < 0 || from.rank > kMostAxes)
    return refuse(llvm::formatv("the DLPack tensor has the rank {0}", from.rank));
  if (from.rank > 0 && !from.shape)
    return refuse("the DLPack tensor has no shape");
  to = {reinterpret_cast<void *>(reinterpret_cast<uintptr_t>(from.data) + from.byteOffset),
        toPublic(*dtype),
        from.rank,
        from.shape,
        from.strides,
        onGpu ? kiln_device{KILN_CUDA, from.deviceIndex} : kiln_device{KILN_CPU, 0},
        (flags & kReadOnlyFlag) != 0 ? uint64_t{KILN_TENSOR_READ_ONLY} : 0};
  return llvm::Error::success();
}

} // namespace

const char *kiln_dtype_name(kiln_dtype dtype) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return isDType(dtype) ? support::nameOf(toInternal(dtype)).data() : "";
}

kiln_dtype kiln_dtype_from_name(const char *name) {
  const std::optional<support::DType> dtype = support::parseDType(name);
  return dtype ? toPublic(*dtype) : KILN_NO_DTYPE;
}

size_t kiln_dtype_size(kiln_dtype dtype) {
  return isDType(dtype) ? support::byteSize(toInternal(dtype)) : 0;
}

kiln_status kiln_tensor_from_dlpack(const void *dl_tensor, kiln_tensor *tensor) {
  if (!dl_tensor || !tensor)
    return failOnNull(__func__);
  DLPackTensor from{};
  std::memcpy(&from, dl_tensor, sizeof from);
  return finish(view(from, 0, *tensor));
}

kiln_status kiln_tensor_from_dlpack_versioned(const void *managed, kiln_tensor *tensor) {
  if (!managed || !tensor)
    return failOnNull(__func__);
  DLPackVersioned from{};
  std::memcpy(&from, managed, offsetof(DLPackVersioned, manager));
  if (from.major != 1)
    return fail(refuse(llvm::formatv("the tensor is of DLPack {0}.{1}, but Kiln reads only 1.x",
                                     from.major, from.minor)));
  std::memcpy(&from, managed, sizeof from);
  return finish(view(from.tensor, from.flags, *tensor));
}
