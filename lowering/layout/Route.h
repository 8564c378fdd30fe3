// How elements travel from the places of one layout to those of another.
#pragma once

#include "lowering/layout/Layout.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace kiln::lowering {

/// Kernels use static shared memory alone, of which a block may have this much.
inline constexpr unsigned kSharedBytes = 48 * 1024;

enum class Route : uint8_t {
  Registers, ///< Each thread already has what it wants.
  Shuffles,  ///< Each warp does.
  SharedMemory,
};

/// The cheapest way for each place of `wanted` to get its element from a tile laid out as `held`.
/// `wanted` may leave out index bits, which then have one value for all places, as in a slice.
Route routeBetween(const Layout &held, const Layout &wanted);

/// Whether a tile operation passes data through shared memory. It then writes there, waits at a
/// barrier, and reads.
bool usesSharedMemory(mlir::Operation *op, unsigned warpBits);

} // namespace kiln::lowering
