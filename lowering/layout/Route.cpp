#include "lowering/layout/Route.h"

namespace kiln::lowering {

Route routeBetween(const Layout &held, const Layout &wanted) {
  IndexBits moving;
  for (auto [from, to] : llvm::zip(held.threads, wanted.threads))
    moving |= from == to ? IndexBits() : from;
  if (!moving)
    return Route::Registers;
  // A shuffle reads one register of the source lane. Where lanes want different registers, each
  // candidate takes a shuffle of its own.
  constexpr unsigned kMaxCandidateBits = 1;
  const unsigned candidateBits = (held.inRegisters() & wanted.threads.reach()).count();
  return moving & held.inWarps() || candidateBits > kMaxCandidateBits ? Route::SharedMemory
                                                                      : Route::Shuffles;
}

} // namespace kiln::lowering
