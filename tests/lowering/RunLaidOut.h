// Lowers a kernel whose layouts are written by hand, and runs it.
#pragma once

#include "lowering/passes/Options.h"
#include "support/LaunchShape.h"

#include "llvm/Support/Error.h"

#include <kiln/kiln_c.h>
#include <string>
#include <vector>

namespace kiln::lowering::test {

using Numbers = std::vector<uint64_t>;

/// One program, from the `i64` tensor "x" to "y".
struct LaidOutRun {
  std::string source;
  unsigned warps;
  support::Costs costs;
  Numbers x;
  Numbers y;
  /// On a GPU that has clusters, each of this many blocks does all the work.
  unsigned cluster = 1;

  /// On the CPU the run is a checked one, so a missing barrier fails it in any order of threads.
  llvm::Expected<support::LaunchShape> on(kiln_device device);
};

} // namespace kiln::lowering::test
