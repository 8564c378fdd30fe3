// Divides the many indices that a thread holds by one run-time value, for the price of about two.
#pragma once

#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// A division of 64 bits takes dozens of instructions and a branch. But a thread's registers are
/// small constant offsets from its first, which is `q * d + r`. So one real division gives `q` and
/// `r`, and each register needs only its *carry*, `(r + offset) // d`.
///
/// With offsets below `n`, a divisor above `n` carries at most once, at the offset `d - r`. Taking
/// `d - n` off both `d` and `r`, but leaving `r` no lower than 0, keeps that place where an offset
/// can reach it. Then the divisor is at most `n` and the numerator below `2n`, and for `n` up to
/// 2^15 a product with `ceil(2^31 / d)` gives their quotient exactly.
class SteppedDivision {
public:
  /// Of a `//` or a `%`. Empty where the above is not known to hold, or would gain nothing.
  static std::optional<SteppedDivision> match(Distributor &thread, ir::BinaryOp division);

  mlir::Value build(RegisterBits number);

private:
  SteppedDivision(Distributor &thread, ir::BinaryOp division, int64_t offsetLimit);

  Distributor &thread;
  ir::BinaryOp division;
  mlir::Value divisor;
  mlir::Value quotient, remainder;    ///< Of the first register.
  mlir::Value smallRemainder, factor; ///< In 32 bits.
};

} // namespace kiln::lowering
