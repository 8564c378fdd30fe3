// A dense tensor in host memory, which is either its own or part of a mapped file.
#pragma once

#include <kiln/kiln.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace llvm {
class MemoryBuffer;
} // namespace llvm

namespace kiln::tensorfile {

/// Such as "[3, 4]".
std::string formatShape(std::span<const int64_t> shape);

struct TensorType {
  DType dtype = DType::F32;
  std::vector<int64_t> shape;

  /// Empty if an extent is negative, or if the extents multiply to 2^63 bytes or more.
  std::optional<int64_t> byteSize() const;

  bool operator==(const TensorType &) const = default;
};

/// Row-major, little-endian, and aligned to its elements.
class HostTensor {
public:
  /// Filled with zeros. Throws `std::runtime_error` if it does not fit in memory.
  explicit HostTensor(TensorType type);
  /// Over `contents`, which is copied only if it is misaligned.
  HostTensor(TensorType type, std::shared_ptr<const llvm::MemoryBuffer> contents);

  HostTensor(HostTensor &&) = default;
  HostTensor &operator=(HostTensor &&) = default;
  HostTensor clone() const;

  const TensorType &type() const { return tensorType; }
  size_t elementSize() const;
  size_t elementCount() const { return view.size() / elementSize(); }

  std::span<const std::byte> bytes() const { return view; }
  /// Leaves the file as it is: a mapped tensor is copied first.
  std::span<std::byte> mutableBytes();

private:
  TensorType tensorType;
  std::shared_ptr<const llvm::MemoryBuffer> mapped;
  std::shared_ptr<std::byte> owned;
  std::span<const std::byte> view;
};

} // namespace kiln::tensorfile
