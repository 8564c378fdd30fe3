// What the tool knows of bundles, beyond what it does of any module.
#pragma once

#include "llvm/Support/JSON.h"

#include <kiln/kiln.h>

namespace kiln::tool {

inline bool namesBundle(llvm::StringRef operand) { return operand.ends_with_insensitive(".kilnb"); }

/// For each kernel, an array with an object for each choice that a bundle has code for.
llvm::json::Object choicesIn(const Module &bundle);

/// One line for each of a kernel's choices.
void printChoices(const llvm::json::Object &choices, llvm::StringRef kernel);

} // namespace kiln::tool
