// The language's one cast, on the host: for constants and for the header.
#pragma once

#include "support/DType.h"

#include "llvm/ADT/APFloat.h"

namespace kiln::support {

const llvm::fltSemantics &semanticsOf(DType dtype);

inline llvm::APFloat floatOf(uint64_t bits, DType dtype) {
  return {semanticsOf(dtype), llvm::APInt(bitWidth(dtype), bits)};
}

/// Both give the bits of the result. `integer` is signed, and may have any width.
llvm::APInt castInteger(const llvm::APInt &integer, DType to);
llvm::APInt castFloat(llvm::APFloat number, DType to);

} // namespace kiln::support
