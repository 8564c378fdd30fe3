#include "tools/tensorfile/HostTensor.h"

#include "tools/tensorfile/ElementType.h"

#include "llvm/Support/MemoryBuffer.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <stdexcept>

namespace kiln::tensorfile {

static_assert(std::endian::native == std::endian::little, "files are mapped as they are");

std::string formatShape(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t extent : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

std::optional<int64_t> TensorType::byteSize() const {
  // An empty tensor's other extents count too: its strides are made of them.
  int64_t size = elementTypeOf(dtype).size;
  for (int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(size, std::max<int64_t>(extent, 1), &size))
      return std::nullopt;
  return std::ranges::count(shape, 0) ? 0 : size;
}

HostTensor::HostTensor(TensorType type) : tensorType(std::move(type)) {
  // calloc takes large blocks from the system, which zeroes a page when it is first touched.
  const std::optional<int64_t> size = tensorType.byteSize();
  if (size)
    owned.reset(static_cast<std::byte *>(std::calloc(std::max<int64_t>(*size, 1), 1)), std::free);
  if (!owned)
    throw std::runtime_error("a tensor of shape " + formatShape(tensorType.shape) +
                             " does not fit in memory");
  view = {owned.get(), static_cast<size_t>(*size)};
}

HostTensor::HostTensor(TensorType type, std::shared_ptr<const llvm::MemoryBuffer> contents)
    : tensorType(std::move(type)), mapped(std::move(contents)),
      view(std::as_bytes(std::span(mapped->getBufferStart(), mapped->getBufferSize()))) {
  if (reinterpret_cast<uintptr_t>(view.data()) % elementSize() != 0)
    *this = clone();
}

HostTensor HostTensor::clone() const {
  HostTensor copy(tensorType);
  std::ranges::copy(view, copy.owned.get());
  return copy;
}

size_t HostTensor::elementSize() const { return elementTypeOf(tensorType.dtype).size; }

std::span<std::byte> HostTensor::mutableBytes() {
  if (mapped)
    *this = clone();
  return {owned.get(), view.size()};
}

} // namespace kiln::tensorfile
