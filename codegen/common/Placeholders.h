// What the passes that replace `ScalarBuilder`'s placeholders have in common.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

/// Replaces each call of a placeholder with what `build` makes, just before it, of its arguments.
void replacePlaceholder(ScalarBuilder &b, llvm::StringRef name,
                        llvm::function_ref<Value *(ArrayRef<Value *>)> build);

/// Where a narrow value lies in a 32-bit word, whose other bits may be anything.
struct PlaceInWord {
  Value *word;
  unsigned byte;
};

/// Finds the word that a value of 8 or 16 bits was cut from, or else builds one.
PlaceInWord findInWord(ScalarBuilder &b, Value *part);

} // namespace kiln::codegen
