// Guesses what a misspelt name was meant to be.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace kiln::support {

/// "; did you mean 'x'?" for the candidate nearest to `name`, or nothing if none is near.
std::string suggest(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> candidates);

} // namespace kiln::support
