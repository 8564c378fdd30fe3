// Finds an access whose indices take one running number apart into a row and a column.
#pragma once

#include "lowering/analysis/IndexAnalysis.h"

namespace kiln::lowering {

/// Says that two neighbouring indices of an access are
///
///     n // width,   n % width * scale + offset
///
/// for an affine tile `n`, a scalar `width`, and offsets from 0 to below `scale`. So where the
/// second axis has `width * scale` elements, the element is number `n * scale + offset` of the two
/// axes together. That number does not wrap, and is in range just where both indices are.
struct FlatIndex {
  /// Empty too where a constant width leaves the quotient affine, and the stride would need a test.
  static std::optional<FlatIndex> of(ir::AccessOpInterface access, const IndexAnalysis &analysis);

  unsigned axis; ///< The first of the two.
  int64_t scale;
  /// The two widths may be computed apart, and are not known to be equal.
  ir::BinaryOp quotient, remainder;
  /// The uses that lead from the remainder to the second index.
  llvm::SmallVector<mlir::OpOperand *> path;
};

} // namespace kiln::lowering
