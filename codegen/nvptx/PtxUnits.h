// The tensor cores and the copy engines, as inline PTX.
#pragma once

#include "codegen/common/UnitOps.h"

namespace kiln::codegen {

/// Emits one of `UnitOps`. `sharedStart` is the `i32` address of the block's shared memory.
Values emitUnitAsPtx(ScalarBuilder &b, mlir::Operation *op, const UnitOperands &operands,
                     Value *sharedStart);

} // namespace kiln::codegen
