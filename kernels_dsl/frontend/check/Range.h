// The values that a run-time `range` goes through, for bounds and steps of any integer types.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

/// The `i64` operands of an `scf.for`, whose step is positive.
struct Count {
  mlir::Value start;
  mlir::Value stop;
  mlir::Value step;
};

/// Goes through the same integers as Python's `range`, whatever the signs and types of the three.
/// Where an `scf.for` cannot do that itself, it counts the trips.
class Range {
public:
  static llvm::Expected<Range> emit(Context &context, const Operand &start, const Operand &stop,
                                    const Operand &step);

  /// The same values, from a loop that counts its trips from 0.
  Range counted(ir::TileBuilder &builder) const;

  const Count &count() const { return loop; }
  /// The loop's variable, from the counter of `count`. As an `i64`, it wraps from 2^63 up.
  mlir::Value variableAt(ir::TileBuilder &builder, mlir::Value counter) const;

private:
  Count loop;
  /// The first value and the step, if `loop` only counts trips.
  mlir::Value first, step;
};

} // namespace kiln::frontend
