// The instructions of the tensor cores and the copy engines, as host code hands them to the CPU
// device. UnitOps.td says what each does.
#pragma once

#include "support/HostInterface.h"

namespace kiln::support::host {

/// Each lane sends its operands as the words of a shuffle, and pauses. The device then runs the
/// instruction once for the warp, and leaves each lane's results in place of its first words.
struct Unit {
  /// With the words that a lane sends. A pointer or a descriptor is two, the low one first.
  enum class Kind : uint32_t {
    ReadCells,  ///< The address.
    WarpMma,    ///< Four sums, four cells of `a`, two of `b`.
    GroupMma,   ///< The sums; for each step, `b`'s descriptor and then each band's `a`.
    GroupWait,  ///< None.
    GateInit,   ///< The gate, the predicate.
    GateArrive, ///< The gate.
    GateFollow, ///< The gate.
    GateWait,   ///< The gate, the parity.
    ReadChunk,  ///< The source, the address, the bytes, the predicate.
    ReadBox,    ///< A `BoundMap *`, the address, the gate, the origin.
    WriteBox,   ///< The same, but the gate means nothing.
    Drain,      ///< None.
  };

  /// All are 32 bits wide, so that host code can hold them as an array.
  struct Details {
    Kind kind;
    /// Cells to read, a band's columns, chains left pending, a gate's arrivals, or bytes announced.
    uint32_t count = 0;
    uint32_t element = 0; ///< A `DType`.
    uint32_t hasHopperSums = 0;
    uint32_t bands = 0, steps = 0;
    uint32_t holdsA = 0;                       ///< Whether `a` is four cells, and not a descriptor.
    uint32_t transposesA = 0, transposesB = 0; ///< The first is also that of cells.
  };

  Site site; ///< Of what it reads: a chunk of shared memory, or a byte of a tensor.
  Details details;
};

} // namespace kiln::support::host
