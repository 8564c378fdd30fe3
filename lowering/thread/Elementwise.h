// Elementwise operations, as scalar code for each register.
#pragma once

#include "lowering/thread/Accesses.h"

namespace kiln::lowering {

/// Lowers `kiln.iota` or an elementwise operation on tiles, and returns the result's registers.
Values lowerElementwise(ThreadBuilder &builder, mlir::Operation *op, const IndexAnalysis &analysis,
                        RegistersOf registersOf);

} // namespace kiln::lowering
