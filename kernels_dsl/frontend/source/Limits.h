// The limits on source text, and on the work of checking it. docs/language.md states them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace kiln::frontend {

inline constexpr size_t kMaxSourceBytes = size_t{1} << 20;
/// Of blocks and expressions in one file, and of imports, calls, tuples and run-time regions.
inline constexpr unsigned kMaxNesting = 100;
/// Of blocks and expressions, added up over a chain of inlined calls; a loop counts as three.
/// It keeps the stack under 1 MiB.
inline constexpr unsigned kMaxInlinedNesting = 400;
/// Expressions and statements checked, plus operations emitted, in one kernel.
inline constexpr size_t kOperationBudget = 500'000;
/// Of one thread's code, as `ir::codeLength` counts. It keeps a compile within 4 GiB.
inline constexpr int64_t kMaxThreadInstructions = 2'000'000;
/// Of a constant integer's magnitude.
inline constexpr unsigned kMaxConstantBits = 128;
/// Of a tuple or a record, counting those of the ones in it.
inline constexpr size_t kMaxTupleItems = 4096;
inline constexpr size_t kMaxTileRank = 4;
/// Of a kernel or a `def`.
inline constexpr size_t kMaxParameters = 256;
/// Addresses, strides, scalars and extents, whether or not a shape class compiles some in. A GPU
/// takes 32,764 bytes of them.
inline constexpr size_t kMaxLaunchValues = 4095;

} // namespace kiln::frontend
