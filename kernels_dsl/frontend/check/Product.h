// The matrix product, which is both an operator and a built-in function.
#pragma once

#include "kernels_dsl/frontend/check/Context.h"

namespace kiln::frontend {

/// `start + a @ b`, or from zeros if `start` is null. `user` is the operator or the function.
llvm::Expected<Value> multiplyMatrices(Context &context, llvm::StringRef user, const Operand &a,
                                       const Operand &b, const Operand *start);

} // namespace kiln::frontend
