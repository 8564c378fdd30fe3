// How compiled code is laid on a device. Lowering makes it, and it is stored with the code.
#pragma once

#include "support/Limits.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace llvm::json {
class Path;
class Value;
} // namespace llvm::json

namespace kiln::support {

/// Sizes on three axes, of which the first is the fastest.
using Grid = std::array<int64_t, 3>;

/// CUDA's limit on the second and third axes. A grid that passes it is launched flat, on the first
/// axis alone; the kernel makes the same test of its sizes, and recovers its place.
inline constexpr int64_t kMaxGridYZ = 65535;

/// The most shared memory that PTX may declare. A launch must ask for any larger amount.
inline constexpr unsigned kMaxStaticSharedBytes = 48 << 10;

struct LaunchShape {
  unsigned threads = 0;     ///< Of one block.
  unsigned sharedBytes = 0; ///< Of one block.
  /// The blocks of one program. They run at once, and are neighbours on the first axis.
  unsigned cluster = 1;
  /// The programs of one block: side by side in its slots or its tiles, or else one after another.
  unsigned pack = 1;
  /// The size of a block's second axis: `pack` if each of its programs has threads of its own, and
  /// otherwise 1.
  unsigned slots = 1;
  /// Whether the code leaves the size of its shared memory to the launch, however small.
  bool asksForShared = false;
  /// Unless it is 0, there are at most this many blocks, and each takes one program after another.
  unsigned persistentBlocks = 0;

  unsigned warps() const { return threads / kWarpSize; }
  unsigned dynamicSharedBytes() const {
    return asksForShared || sharedBytes > kMaxStaticSharedBytes ? sharedBytes : 0;
  }

  /// The blocks that run a grid of programs, on every device.
  Grid blocksFor(const Grid &programs) const {
    const auto [x, y, z] = programs;
    if (persistentBlocks)
      return {std::min<int64_t>(x * y * z, persistentBlocks), 1, 1};
    if (pack > 1)
      return {(x * y * z + pack - 1) / pack, 1, 1};
    if (y > kMaxGridYZ || z > kMaxGridYZ)
      return {x * y * z * cluster, 1, 1};
    return {x * cluster, y, z};
  }

  bool operator==(const LaunchShape &) const = default;
};

llvm::json::Value toJSON(const LaunchShape &shape);
bool fromJSON(const llvm::json::Value &json, LaunchShape &shape, llvm::json::Path path);

} // namespace kiln::support
