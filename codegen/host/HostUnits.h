// The tensor cores and the copy engines, as requests to the CPU device.
#pragma once

#include "codegen/common/UnitOps.h"
#include "support/HostUnits.h"

namespace kiln::codegen {

/// Sends a lane's words for an instruction, and gives back its first `results` afterwards. The
/// instruction reads `tensor`, or shared memory if that is empty.
using SendToUnit =
    llvm::function_ref<Values(const support::host::Unit::Details &, llvm::StringRef tensor,
                              ArrayRef<Value *> words, size_t results)>;

/// Emits one of `UnitOps`.
Values emitUnitOnHost(ScalarBuilder &b, mlir::Operation *op, const UnitOperands &operands,
                      SendToUnit send);

} // namespace kiln::codegen
