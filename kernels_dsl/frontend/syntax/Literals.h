// The values of number and string tokens, by Python's rules.
#pragma once

#include "kernels_dsl/frontend/source/Source.h"

#include "llvm/ADT/APInt.h"

namespace kiln::frontend {

/// The result is unsigned, and `kMaxConstantBits` wide.
llvm::Expected<llvm::APInt> readInteger(const Source &source, llvm::StringRef token);
llvm::Expected<double> readFloat(const Source &source, llvm::StringRef token);
/// The result is valid UTF-8.
llvm::Expected<std::string> readString(const Source &source, llvm::StringRef token);

} // namespace kiln::frontend
