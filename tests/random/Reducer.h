// Shrinks a program for as long as it keeps a fault.
#pragma once

#include "tests/random/Program.h"

namespace kiln::fuzz {

/// `keepsFault` also sees programs that are not valid, and must turn those down.
Program reduce(Program program, const std::function<bool(const Program &)> &keepsFault);

} // namespace kiln::fuzz
