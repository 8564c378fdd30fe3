// Packs scalars into the integers that memory instructions and shuffles move, and back.
#pragma once

#include "codegen/math/ScalarBuilder.h"

namespace kiln::codegen {

inline constexpr unsigned kWordBits = 32;

/// The inverse of `ScalarBuilder::join`, which also gives the parts their type.
Values split(ScalarBuilder &b, Value *word, llvm::Type *part);

/// The words that a memory instruction moves, for adjacent values of one type.
Values toMemoryWords(ScalarBuilder &b, ArrayRef<Value *> values);
Values fromMemoryWords(ScalarBuilder &b, ArrayRef<Value *> words, llvm::Type *type);

/// Sends values of any types through `move`, in few 32-bit words.
Values moveAsWords(ScalarBuilder &b, ArrayRef<Value *> values,
                   llvm::function_ref<Values(ArrayRef<Value *>)> move);

} // namespace kiln::codegen
