// Exact quotients and roots for any operands, worked out in `f64` with no branch and no call. Most
// GPUs are slow at `f64`, so these are for the rare operands that a quicker way does not take.
#pragma once

#include "llvm/IR/IRBuilder.h"

namespace kiln::codegen {

/// These two take and give `f32`.
llvm::Value *quotientInDoubles(llvm::IRBuilderBase &b, llvm::Value *numerator,
                               llvm::Value *divisor);
llvm::Value *rootInDoubles(llvm::IRBuilderBase &b, llvm::Value *x);

/// Of two `u64`. The divisor is not 0.
llvm::Value *wholeQuotientInDoubles(llvm::IRBuilderBase &b, llvm::Value *dividend,
                                    llvm::Value *divisor);

} // namespace kiln::codegen
