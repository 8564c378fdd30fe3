// What wide loads and stores of misaligned runs share: moving bytes within a thread's words.
#pragma once

#include "lowering/thread/ThreadBuilder.h"

namespace kiln::lowering {

/// The first `count` of `words` after dropping `bytes` from their start. That is a multiple of
/// `alignment`, and less than the size of the other words, which is a power of two.
Values dropBytes(ThreadBuilder &builder, Values words, unsigned count, mlir::Value bytes,
                 unsigned alignment);

/// Elements of up to 32 bits that fill whole words, as `ui32`.
Values packWords(ThreadBuilder &builder, mlir::ValueRange elements);
/// The reverse, as unsigned integers of `bytes` each. It reads the words, even where they were just
/// packed, so that the elements need not stay in registers too.
Values unpackWords(ThreadBuilder &builder, mlir::ValueRange words, unsigned bytes);

/// How many elements of `size` fill `bytes`, as an `i32`.
mlir::Value elementsIn(ThreadBuilder &builder, mlir::Value bytes, unsigned size);

} // namespace kiln::lowering
