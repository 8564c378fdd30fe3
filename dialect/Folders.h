// The dialect's integer arithmetic on constants, for analyses that need the same answers.
#pragma once

#include "dialect/Types.h"

#include "llvm/ADT/APInt.h"

namespace kiln::ir {

/// `kind` is an operation on integers.
llvm::APInt evaluate(BinaryKind kind, const llvm::APInt &a, const llvm::APInt &b, bool isSigned);
bool evaluate(Predicate predicate, const llvm::APInt &a, const llvm::APInt &b, bool isSigned);

} // namespace kiln::ir
