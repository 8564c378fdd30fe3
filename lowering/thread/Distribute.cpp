#include "lowering/thread/Distribute.h"

#include "lowering/passes/ExchangeBuilder.h"
#include "lowering/thread/Distributor.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

LogicalResult checkDistributable(Operation *op, unsigned warpBits) {
  if (auto exchange = dyn_cast<ExpandOpInterface>(op);
      exchange && exchange.needsExpanding(warpBits))
    return op->emitOpError("must be expanded before it is distributed");
  if (auto alloc = dyn_cast<SharedAllocOp>(op); alloc && !alloc.getOffset())
    return op->emitOpError("must be allocated before it is distributed");
  if (!isa<DistributeOpInterface>(op))
    return op->emitOpError("has no rule for the code of one thread");
  return success();
}

/// Erases operations whose results nobody uses, such as most registers of an index tile.
void eraseDeadCode(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.use_empty() && !op.getNumRegions() && wouldOpBeTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        eraseDeadCode(inner);
  }
}

/// The size of the `team` space.
unsigned teamBytesOf(KernelOp kernel) {
  unsigned bytes = 0;
  kernel.walk([&](SharedAllocOp alloc) {
    if (alloc.getSpace() == Space::Team)
      bytes = std::max(bytes, *alloc.getOffset() + alloc.getBytes());
  });
  const bool isFollowed = kernel.getTeams() || kernel.getSlots() || kernel.getKeptBytes();
  return isFollowed ? llvm::alignTo(bytes, kMaxAccessBytes) : bytes;
}

/// What follows the grid is skipped by a slot that has no program.
void lowerBody(Distributor &thread, Block &body) {
  const auto grids = body.getOps<GridOp>();
  const auto rest = grids.empty() ? body.begin() : std::next((*grids.begin())->getIterator());
  if (thread.place.teams.programBytes)
    thread.place.awaitBlocks();
  thread.lower({body.begin(), rest});
  thread.builder.when(thread.hasProgram, [&] { thread.lower({rest, body.end()}); });
}

} // namespace

LogicalResult distribute(KernelOp kernel, const Options &options, Report &report) {
  const WalkResult search = kernel.getBody()->walk(
      [&](Operation *op) -> WalkResult { return checkDistributable(op, kernel.getWarpBits()); });
  if (search.wasInterrupted())
    return failure();

  kernel.setSharedBytes(teamBytesOf(kernel));
  Region body;
  Distributor distributor(kernel, options.machine, &body.emplaceBlock(), report);
  lowerBody(distributor, *kernel.getBody());
  kernel.getRegion().takeBody(body);
  eraseDeadCode(*kernel.getBody());
  return success();
}

} // namespace kiln::lowering
