// Keeps a program quick and within every machine's means, so that a time-out or a refusal always
// means a fault.
#pragma once

#include "tests/random/Program.h"

namespace kiln::fuzz {

/// For all the products of a launch. The CPU emulates about 25 million in a second.
inline constexpr int64_t kMaxDotSteps = 1 << 20;
/// For one stage of all the products in a kernel.
inline constexpr int64_t kMaxOperandBytes = 64 << 10;

// These two are of a `dot` with a result of `shape`, once it is padded for the tensor cores.

/// How many sums of 16 terms it takes.
int64_t stepsOfDot(const Dims &shape, int64_t depth);
int64_t operandBytesOfDot(Element operands, const Dims &shape, int64_t depth);

/// Adds warps until each thread's share of the code is short, and its share of each `dot` fits in
/// its registers. Throws `InvalidProgram` if no count of warps is enough.
void limitWorkPerThread(Program &program);
/// Takes stages away until the operands of every `dot` fit in shared memory together. Throws
/// `InvalidProgram` if one stage is too many.
void limitSharedMemory(Program &program);

} // namespace kiln::fuzz
