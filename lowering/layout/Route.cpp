#include "lowering/layout/Route.h"

#include "lowering/layout/IndexMaps.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {

Route routeBetween(const Layout &held, const Layout &wanted) {
  unsigned moving = 0;
  for (auto [from, to] : llvm::zip(held.threads, wanted.threads))
    moving |= from == to ? 0 : from;
  if (!moving)
    return Route::Registers;
  // A shuffle reads one register of the source lane. Where lanes want different registers, each
  // candidate takes a shuffle of its own.
  constexpr int kMaxCandidateBits = 1;
  const int candidateBits = llvm::popcount(held.inRegisters() & wanted.threads.reach());
  return moving & held.inWarps() || candidateBits > kMaxCandidateBits ? Route::SharedMemory
                                                                      : Route::Shuffles;
}

bool usesSharedMemory(Operation *op, unsigned warpBits) {
  const auto layoutOf = [&](Value value) { return Layout::of(value.getType(), warpBits); };
  if (rearranges(op))
    return routeBetween(layoutOf(op->getOperand(0)),
                        layoutOf(op->getResult(0)).renamed(Rearrangement::of(op).map)) ==
           Route::SharedMemory;
  if (isa<ReduceOp, ScanOp>(op))
    return combinedBits(op) & layoutOf(op->getOperand(0)).inWarps();
  return isa<TakeOp, MergedStoreOp>(op);
}

} // namespace kiln::lowering
