// How the TMA, the engine that copies boxes of a tensor to and from shared memory, sees that
// tensor.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace llvm::json {
class Path;
class Value;
} // namespace llvm::json

namespace kiln::support {

inline constexpr unsigned kMaxMapRank = 5;
inline constexpr unsigned kMaxBoxRows = 256;
/// A launch with no more maps than these allocates nothing for them.
inline constexpr unsigned kUsualMaps = 8;
/// The size of CUDA's encoding of a map, and its alignment as a parameter.
inline constexpr unsigned kMapBytes = 128, kMapAlignment = 64;
/// The engine counts in 32 bits. With no extent above this, an origin that is clamped to it, or to
/// its negation, leaves a box as far out of range as it was.
inline constexpr int64_t kMaxMapExtent = int64_t{1} << 30;

/// A map of one launch's tensor. Host code takes a pointer to this, where a GPU takes its encoding.
struct BoundMap {
  uint64_t address = 0;
  uint32_t rank = 0;
  uint32_t elementBytes = 0;
  // In the order of the map's axes.
  std::array<uint64_t, kMaxMapRank> extents = {};
  std::array<uint64_t, kMaxMapRank> strides = {}; ///< In bytes.
  std::array<uint32_t, kMaxMapRank> box = {};

  /// In shared memory a box is a line for each row, with its 16-byte chunks swizzled.
  unsigned lineBytes() const { return box[0] * elementBytes; }
};

/// What compiled code knows of a map. Each launch passes one for each, after the other arguments.
struct TensorMap {
  std::string tensor;
  unsigned elementBytes = 0;
  /// The tensor's axes: that of a box's columns, whose stride is 1, that of its rows, then the
  /// rest.
  std::vector<unsigned> axes;
  unsigned columns = 0, rows = 0; ///< Of a box.

  /// For an address and strides, in elements, that keep rows 16-byte aligned. Empty if the engine
  /// cannot take the tensor: it is empty or too long, or has a negative stride. It never allocates.
  std::optional<BoundMap> bind(uint64_t address, llvm::ArrayRef<int64_t> shape,
                               llvm::ArrayRef<int64_t> strides) const;

  bool operator==(const TensorMap &) const = default;
};

llvm::json::Value toJSON(const TensorMap &map);
bool fromJSON(const llvm::json::Value &json, TensorMap &map, llvm::json::Path path);

} // namespace kiln::support
