// Keeps a program quick to compile, so that a time-out always means a fault.
#pragma once

#include "tests/random/Program.h"

namespace kiln::fuzz {

/// Adds warps until each thread's share of the code is short. Throws `InvalidProgram` if no count
/// of warps is enough.
void limitWorkPerThread(Program &program);

} // namespace kiln::fuzz
