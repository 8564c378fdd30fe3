// The language's one cast, on the host: for constants and for the header.
#pragma once

#include "dialect/DType.h"

#include "llvm/ADT/APFloat.h"

namespace kiln::frontend {

const llvm::fltSemantics &semanticsOf(ir::DType dtype);

/// Both give the bits of the result. `integer` is signed, and may have any width.
llvm::APInt castInteger(const llvm::APInt &integer, ir::DType to);
llvm::APInt castFloat(llvm::APFloat number, ir::DType to);

} // namespace kiln::frontend
