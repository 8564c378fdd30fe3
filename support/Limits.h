// Sizes that hold on every machine, so that a kernel that compiles for one compiles for all.
#pragma once

#include <bit>
#include <cstdint>

namespace kiln::support {

inline constexpr unsigned kLaneBits = 5;
inline constexpr unsigned kWarpSize = 1U << kLaneBits;
inline constexpr unsigned kMaxWarps = 32;

/// The most blocks that one program may have, and programs that one block may have.
inline constexpr unsigned kMaxCluster = 8;
inline constexpr unsigned kMaxPack = 64;
/// The most iterations of a loop that have loads in flight.
inline constexpr unsigned kMaxStages = 8;
/// The swizzles of a product's operands in shared memory repeat after this many bytes.
inline constexpr unsigned kSwizzlePeriod = 1024;

/// The independent ways of a `spread` loop, and so the most teams that can share one.
inline constexpr unsigned kWayBits = 7;
inline constexpr int64_t kWays = int64_t{1} << kWayBits;

/// The widest load or store of one thread.
inline constexpr unsigned kMaxAccessBytes = 16;

/// The most bits in the flat index of a tile's element.
inline constexpr unsigned kMaxIndexBits = 16;
inline constexpr int64_t kMaxTileElements = int64_t{1} << kMaxIndexBits;
inline constexpr int64_t kMaxElementsPerThread = 256;

/// Extents stay below this, so that adding a tile's size to one cannot wrap.
inline constexpr int64_t kExtentLimit = int64_t{1} << 62;

constexpr bool isWarpCount(int64_t count) {
  return count > 0 && count <= kMaxWarps && std::has_single_bit(static_cast<uint64_t>(count));
}

} // namespace kiln::support
