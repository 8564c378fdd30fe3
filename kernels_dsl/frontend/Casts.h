// The language's one cast, on the host: for constants and for the header.
#pragma once

#include "support/DType.h"

#include "llvm/ADT/APFloat.h"

namespace kiln::frontend {

const llvm::fltSemantics &semanticsOf(support::DType dtype);

/// Both give the bits of the result. `integer` is signed, and may have any width.
llvm::APInt castInteger(const llvm::APInt &integer, support::DType to);
llvm::APInt castFloat(llvm::APFloat number, support::DType to);

} // namespace kiln::frontend
