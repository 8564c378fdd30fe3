// Lowers a signature's sizes and defaults to steps, so that a launch needs no checker.
#pragma once

#include "kernels_dsl/frontend/Kernel.h"
#include "support/Formulas.h"

namespace kiln::frontend {

/// This is partial evaluation. The checker folds all that reads no extent, calls are inlined,
/// `unroll` is unrolled, and a branch on an extent becomes a choice between both of its sides.
///
/// It fails only as `Kernel::accept` does. A formula gets no steps if it has a fault on any path,
/// or if an extent reaches a tuple, an index, a loop's bounds or its `break`, or a choice between
/// values of two types. `Kernel` still evaluates such a formula.
llvm::Expected<support::Formulas> lowerFormulas(const Kernel &kernel, Specialization given);

} // namespace kiln::frontend
