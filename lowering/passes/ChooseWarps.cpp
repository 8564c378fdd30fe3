#include "lowering/passes/Passes.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Small tiles get 8 elements a thread, which is one wide access of 16-bit data. Larger ones get
/// more, so that each thread has several loads in flight.
unsigned warpsForLargestTile(KernelOp kernel) {
  constexpr unsigned kOneWarpBits = 8;
  //                  up to 256, 512, 1K, 2K, 4K, 8K, 16K, 32K, 64K elements
  constexpr std::array kWarps = {1U, 2U, 4U, 4U, 8U, 8U, 16U, 16U, 32U};
  static_assert(kWarps.size() == kMaxIndexBits - kOneWarpBits + 1);

  unsigned bits = kOneWarpBits;
  kernel.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      bits = std::max(bits, indexBits(type));
  });
  return kWarps[bits - kOneWarpBits];
}

} // namespace

void chooseWarps(KernelOp kernel, const Options &options) {
  if (options.schedule.warps != 0)
    kernel.setWarps(options.schedule.warps);
  else if (!kernel.getWarps())
    kernel.setWarps(warpsForLargestTile(kernel));
}

} // namespace kiln::lowering
