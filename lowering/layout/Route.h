// How elements travel from the places of one layout to those of another.
#pragma once

#include "lowering/layout/Layout.h"

namespace kiln::lowering {

enum class Route : uint8_t {
  Registers, ///< Each thread already has what it wants.
  Shuffles,  ///< Each warp does.
  SharedMemory,
};

/// The cheapest way for each place of `wanted` to get its element from a tile laid out as `held`.
/// `wanted` may leave out index bits, which then have one value for all places, as in a slice.
Route routeBetween(const Layout &held, const Layout &wanted);

} // namespace kiln::lowering
