// Where one thread finds the operands of a product that are in shared memory.
#pragma once

#include "lowering/analysis/ProductSchedule.h"
#include "lowering/thread/Distributor.h"

namespace kiln::lowering {

/// The first (0) or second (1) operand of a product, in its buffer or its ring's current stage.
class BufferOperand {
public:
  BufferOperand(Distributor &thread, ir::MultiplyOp product, unsigned operand);

  /// An offset that differs between threads, or between runs of a loop.
  struct Base {
    mlir::Value offset;
    OffsetBits reach; ///< The bits that it may have.
  };

  /// Of the elements that `places` gives each thread.
  Base baseOf(const BitMap<ThreadBits, IndexBits> &places) const;
  /// In the block's shared memory, of the element whose index has `index` beside the base's bits.
  mlir::Value addressOf(const Base &base, IndexBits index) const;
  /// Whether lines run across K.
  bool isTransposed() const { return panels.lineAxis == number; }

  const unsigned number;
  const ProductShape shape;
  const Panels panels;
  const SharedLayout shared;
  const IndexMap fromResult;
  const mlir::Value start;

private:
  ThreadBuilder &builder;
};

// Each instruction's way to multiply, in a file of its own.
void multiplyByFma(Distributor &thread, ir::MultiplyOp product);
void multiplyByMma(Distributor &thread, ir::MultiplyOp product);
void multiplyByWgmma(Distributor &thread, ir::MultiplyOp product);

/// The four cells of a first operand in registers, for the 16 rows that `row` of the result starts
/// and the step that starts at `depth`.
Values cellsInRegisters(Distributor &thread, ir::MultiplyOp product, IndexBits row, int64_t depth);

} // namespace kiln::lowering
