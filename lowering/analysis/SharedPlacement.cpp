#include "lowering/analysis/SharedPlacement.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Reusing a `program` buffer's bytes takes a barrier across a cluster. So those that lie below
/// this keep their bytes until their block ends.
constexpr unsigned kLingeringBytes = 8 << 10;

/// The operation of the buffer's own block after which it is dead. A use within a loop or a branch
/// keeps it alive for all of that, since a later iteration may read what an earlier one wrote.
Operation *lastUserOf(SharedAllocOp alloc) {
  Operation *last = alloc;
  for (Operation *user : alloc->getUsers())
    if (Operation *outer = alloc->getBlock()->findAncestorOpInBlock(*user);
        last->isBeforeInBlock(outer))
      last = outer;
  return last;
}

} // namespace

SharedPlacement::SharedPlacement(KernelOp kernel, Space space) : space(space) {
  total = llvm::alignTo(visit(kernel), kMaxAccessBytes);
}

unsigned SharedPlacement::visit(Operation *op) {
  if (auto alloc = dyn_cast<SharedAllocOp>(op); alloc && alloc.getSpace() == space)
    place(alloc);
  unsigned top = endByStart.empty() ? 0 : endByStart.rbegin()->second;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      top = std::max(top, visit(&inner));
  if (top == 0)
    return 0;
  for (unsigned start : freedAfter.lookup(op))
    endByStart.erase(start);
  return tops[op] = top;
}

void SharedPlacement::place(SharedAllocOp alloc) {
  const unsigned bytes = alloc.getBytes();
  unsigned start = 0;
  for (auto [takenStart, takenEnd] : endByStart) {
    if (start + bytes <= takenStart)
      break;
    start = llvm::alignTo(takenEnd, alloc.getAlignment());
  }
  offsets[alloc] = start;
  endByStart[start] = start + bytes;
  alignment = std::max(alignment, alloc.getAlignment());
  const bool lingers =
      alloc.getLasting() || (space == Space::Program && start + bytes <= kLingeringBytes);
  freedAfter[lingers ? &alloc->getBlock()->back() : lastUserOf(alloc)].push_back(start);
}

SharedRoom::SharedRoom(KernelOp kernel, const Machine &machine)
    : kernel(kernel), machine(machine), hasProducts(holdsAny<MultiplyOp>(kernel)),
      team(kernel, Space::Team), program(kernel, Space::Program) {}

unsigned SharedRoom::usedDuring(Operation *op) const {
  return llvm::alignTo(program.total, team.alignment) +
         llvm::alignTo(team.topDuring(op), kMaxAccessBytes);
}

unsigned SharedRoom::blocksPerSm() const {
  unsigned blocks = 4;
  while (blocks > 1 && usedDuring(kernel) + kLeastExchangeBytes > machine.sharedBytesOfEach(blocks))
    --blocks;
  return blocks;
}

unsigned SharedRoom::freeDuring(Operation *op) const {
  const unsigned limit = machine.sharedBytesOfEach(blocksPerSm());
  return limit - std::min(limit, usedDuring(op));
}

Machine SharedRoom::machineFor(Operation *op) const {
  Machine cramped = machine;
  if (hasProducts)
    cramped.costs.exchangeBytes =
        std::min(machine.costs.exchangeBytes, std::max(freeDuring(op), kLeastExchangeBytes));
  return cramped;
}

} // namespace kiln::lowering
