// Tests the many indices that a thread holds against one bound, in 32 bits.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// Most masks are `index < bound` in 64 bits, where a thread's registers are small constant offsets
/// from an *anchor*, and share the bound. That is an addition and a compare of 64 bits for each. So
///
///     anchor + offset < bound     becomes     offset < clamp(bound - anchor)
///
/// whose right side is found once and fits 32 bits. "In bounds" rests on the two being the same,
/// for any predicate. They are the same for true integers, so it is enough that nothing wraps:
///
/// 1. `anchor + offset` is the register's true value. Index facts say so only modulo 2^64. But two
///    values in the index's range differ by a number that fits an `i64`, as the offset does, and
///    two such numbers that agree modulo 2^64 are equal.
/// 2. `bound - anchor` fits an `i64`. Where ranges do not show that, the bound is first clamped to
///    one past each end of the index's range, whose distance from any index does fit.
/// 3. The difference fits an `i32` once it is clamped to one past the least and greatest offsets.
///
/// Neither clamp changes an outcome: a value that it moves was beyond all that it is compared with,
/// and is left beyond them on the same side.
class NarrowCompare {
public:
  /// Empty where the conditions above are not known to hold, or where it would gain nothing.
  static std::optional<NarrowCompare> match(Distributor &thread, ir::CompareOp compare);

  mlir::Value build(RegisterBits number);

private:
  NarrowCompare(Distributor &thread, ir::CompareOp compare);

  mlir::Value roomAbove(RegisterBits anchor);

  Distributor &thread;
  ir::CompareOp compare;
  Layout layout;
  RegisterBits offsetBits; ///< Those in which a register differs from its anchor.
  Interval pastOffsets;
  std::optional<Interval> pastIndices; ///< Empty if the bound needs no clamp.
  Registers rooms;                     ///< `clamp(bound - anchor)`, for each anchor met so far.
};

} // namespace kiln::lowering
