// Runs a few lines of Kiln on every device that is present, and compares what they compute.
#pragma once

#include "tests/library/Run.h"

namespace kiln::test {

/// `source` defines `def main(zero)`, which returns a tuple of constants, scalars and tiles. Their
/// elements, in order, must be `expected`, the signs of zeros included. `zero` is an `i64` that the
/// compiler knows nothing of. The run on the CPU is a checked one.
testing::AssertionResult gives(const std::string &source, const Values &expected);

/// The same for the body of `main`, given with no margin.
testing::AssertionResult computes(const std::string &body, const Values &expected);

/// Runs the only kernel of `source`.
Outputs runSource(const std::string &source, const Call &call, const How &how = {});

} // namespace kiln::test
