// From a seed to a valid program, and the result that it must give.
#pragma once

#include "tests/random/Evaluator.h"

namespace kiln::fuzz {

struct Case {
  Program program;
  Evaluation expected;
};

struct CaseOptions {
  bool needsDot = false; ///< Otherwise one seed in eight has a `dot`.
  TensorCore core = TensorCore::Hopper;
};

/// Writes are built not to collide. The evaluator confirms it, and any that do are taken out.
Case generateCase(uint64_t seed, const InexactFunction &inexact, const CaseOptions &options = {});

} // namespace kiln::fuzz
