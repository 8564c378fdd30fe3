// Whether two threads of one program could touch the same memory in the wrong order.
#pragma once

#include "lowering/analysis/IndexAnalysis.h"

namespace kiln::lowering {

class HazardAnalysis {
public:
  explicit HazardAnalysis(ir::KernelOp kernel);

  /// Whether `op` touches a tensor that the kernel may write.
  static bool touchesMutableTensor(mlir::Operation *op);

  /// Whether two such operations need a barrier between them. With `loop`, they run in different
  /// iterations of it.
  bool conflict(mlir::Operation *first, mlir::Operation *second, mlir::Operation *loop) const;

private:
  bool areDisjoint(mlir::Value first, mlir::Value second, mlir::Operation *loop) const;
  bool areEqual(mlir::Value first, mlir::Value second, mlir::Operation *loop) const;
  bool isOneToOne(ir::AccessOpInterface access) const;
  bool keepsThreads(ir::AccessOpInterface first, ir::AccessOpInterface second,
                    mlir::Operation *loop) const;

  IndexAnalysis analysis;
  unsigned warpBits;
};

} // namespace kiln::lowering
