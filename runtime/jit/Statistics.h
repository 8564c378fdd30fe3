// Counts, and on request logs, what the caches and the compiler do.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <atomic>
#include <cstdint>

namespace kiln::runtime {

struct Statistics {
  std::atomic<uint64_t> memoryHits = 0;
  std::atomic<uint64_t> diskHits = 0;
  std::atomic<uint64_t> compiles = 0;
  std::atomic<uint64_t> evictions = 0;
};

inline constinit Statistics statistics;

/// Counts one compile, and prints its line under `KILN_LOG=compile`.
void recordCompile(llvm::StringRef kernel, llvm::StringRef target, double milliseconds,
                   llvm::StringRef reason);

} // namespace kiln::runtime
