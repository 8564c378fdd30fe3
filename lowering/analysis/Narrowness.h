// Finds what keeps an access from moving 16 bytes at a time.
#pragma once

#include <cstdint>
#include <optional>

namespace kiln::ir {
class AccessOpInterface;
} // namespace kiln::ir

namespace kiln::lowering {

class IndexAnalysis;

/// The name in the location of a load that `joinOverlapping` made for a halo.
inline constexpr const char *kHaloName = "halo";

/// The first thing that would have to change for an access to be twice as wide.
struct Narrowness {
  enum class Cause : uint8_t {
    None,
    Scalar,
    Atomic,
    Halo, ///< It is the few elements beside each run that overlapping loads also want.

    // The next elements are not known to be adjacent.
    ShortTile,    ///< The tile has only `number` different elements.
    NoUnitStride, ///< No stride is known to be 1.
    AcrossRows,   ///< The tile has only `number` elements along `axis`, whose stride is 1.
    Gather,       ///< The index on `axis` comes from loaded data.
    Irregular,    ///< The index on `axis` is not known to rise by 1.
    Step,         ///< The index on `axis` moves by `number`.

    // They are adjacent, but not known to start at a multiple of their size.
    UnknownStride, ///< Of `axis`.
    OddStride,     ///< The stride of `axis` is `number`.
    Offset,        ///< Where the index on `axis` starts.
    Address,

    // They are adjacent and aligned, but the mask may change among them.
    Extent, ///< The bound of `axis`.
    Mask,   ///< The user's own.

    // Memory allows more, but the layout gives the next elements to other threads.
    FewElements, ///< The tile's `number` elements are too few for the threads.
    Partner,     ///< It suits the access `partner`.
    LargerTile,  ///< It follows from that of a larger tile.
    Cheaper,     ///< It suits the tile's other operations.
  };

  Cause cause = Cause::None;
  unsigned axis = 0;
  int64_t number = 0;
  std::optional<unsigned> partner = {}; ///< Its place among the report's accesses.
};

/// What limits an access in every layout. The cause is `None` if some layout makes it 16 bytes.
Narrowness findMemoryLimit(ir::AccessOpInterface access, const IndexAnalysis &analysis);

} // namespace kiln::lowering
