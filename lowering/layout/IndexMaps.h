// What each operation on shapes does to the bits of a flat index.
#pragma once

#include "dialect/Ops.h"
#include "lowering/layout/Layout.h"

namespace kiln::lowering {

/// Whether `op` is a reshape, broadcast, transpose, slice or layout conversion.
bool rearranges(mlir::Operation *op);

/// Element `i` of a rearranged tile is element `map(i) ^ offset` of its input.
struct Rearrangement {
  BitMap map;
  unsigned offset = 0;

  static Rearrangement of(mlir::Operation *op);
};

/// The index bits of its inputs that a reduction removes, or that a scan runs along.
unsigned combinedBits(mlir::Operation *reduceOrScan);

/// The order in which a reduction removes index bits, given the layout of its inputs.
llvm::SmallVector<unsigned> reductionOrder(ir::ReduceOp op, const Layout &layout);

/// Two lanes that combine several registers can each do half of them, which halves the shuffles.
/// This is the register bit to share them out by: the last of the `later` steps' bits, or 0.
unsigned spareBitOf(const Layout &layout, llvm::ArrayRef<unsigned> later);

} // namespace kiln::lowering
