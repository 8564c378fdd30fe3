// Writes a program tree as Kiln source.
#pragma once

#include "tests/random/Program.h"

namespace kiln::fuzz {

/// A file with one kernel.
std::string printSource(const Program &program);

/// A value as a literal that means exactly it.
std::string printNumber(Element type, Bits bits);
/// "[4, 8]"
std::string printDims(const Dims &dims);

} // namespace kiln::fuzz
