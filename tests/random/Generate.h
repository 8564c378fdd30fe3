// From a seed to a valid program, and the result that it must give.
#pragma once

#include "tests/random/Evaluator.h"

namespace kiln::fuzz {

struct Case {
  Program program;
  Evaluation expected;
};

/// Writes are built not to collide. The evaluator confirms it, and any that do are taken out.
Case generateCase(uint64_t seed, const InexactFunction &inexact);

} // namespace kiln::fuzz
