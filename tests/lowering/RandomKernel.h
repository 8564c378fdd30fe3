// Random index arithmetic on small tiles, with loops, branches and accesses, in the dialect.
#pragma once

#include "tests/lowering/Interpreter.h"

#include "mlir/IR/OwningOpRef.h"

namespace kiln::lowering::test {

/// With `exchanges`, it also has what only comes after `choose-layouts`, though with no layouts.
mlir::OwningOpRef<ir::KernelOp> randomKernel(mlir::MLIRContext &context, Random &random,
                                             bool exchanges);

/// Arguments that keep what `kernel` assumes of them.
Launch randomLaunch(ir::KernelOp kernel, Random &random);

} // namespace kiln::lowering::test
