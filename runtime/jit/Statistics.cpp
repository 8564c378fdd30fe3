#include "runtime/jit/Statistics.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cstdio>

namespace kiln::runtime {

void recordCompile(llvm::StringRef kernel, llvm::StringRef target, double milliseconds,
                   llvm::StringRef reason) {
  ++statistics.compiles;
  if (!llvm::is_contained(llvm::split(std::getenv("KILN_LOG"), ','), "compile"))
    return;
  // One write, so that the lines of threads and processes do not mix.
  std::string line = llvm::formatv("kiln: compiled {0} for {1} in {2:F1} ms: {3}\n", kernel, target,
                                   milliseconds, reason);
  std::fputs(line.c_str(), stderr);
}

} // namespace kiln::runtime
