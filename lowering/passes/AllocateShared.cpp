#include "lowering/passes/Passes.h"

#include <map>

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

/// A linear scan. Each buffer takes the lowest gap that it fits, which keeps the total small; the
/// price is a barrier wherever one reuses another's bytes.
class Allocator {
public:
  Allocator(const Machine &machine, Space space) : machine(machine), space(space) {}

  unsigned total = 0;

  LogicalResult visit(Block &block) {
    for (Operation &op : block) {
      if (auto alloc = dyn_cast<SharedAllocOp>(op);
          alloc && alloc.getSpace() == space && failed(place(alloc)))
        return failure();
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          if (failed(visit(inner)))
            return failure();
      for (unsigned start : freedAfter.lookup(&op))
        endByStart.erase(start);
    }
    return success();
  }

private:
  LogicalResult place(SharedAllocOp alloc) {
    const unsigned bytes = alloc.getType().getBytes();
    unsigned start = 0;
    for (auto [takenStart, takenEnd] : endByStart) {
      if (start + bytes <= takenStart)
        break;
      start = llvm::alignTo(takenEnd, alloc.getType().getAlignment());
    }
    if (start + bytes > machine.sharedBytes)
      return alloc.emitOpError("needs ")
             << bytes << " bytes of shared memory after " << start << " that are in use, which is "
             << start + bytes - machine.sharedBytes << " more than " << machine.isa.name()
             << " has";
    alloc.setOffset(start);
    endByStart[start] = start + bytes;
    total = std::max(total, start + bytes);
    const bool lingers = space == Space::Program && start + bytes <= kLingeringBytes;
    freedAfter[lingers ? &alloc->getBlock()->back() : lastUserOf(alloc)].push_back(start);
    return success();
  }

  const Machine &machine;
  const Space space;
  std::map<unsigned, unsigned> endByStart; ///< Of the live buffers.
  DenseMap<Operation *, SmallVector<unsigned, 2>> freedAfter;
};

/// Each team and each slot has buffers of its own, so a block may not hold as many as were asked.
void shedTeams(KernelOp kernel, unsigned teamBytes, unsigned programBytes, unsigned limit) {
  while (kernel.getTeams() > 1U && programBytes + *kernel.getTeams() * teamBytes > limit)
    kernel.setTeams(*kernel.getTeams() / 2);
  while (kernel.getSlots() > 1U && *kernel.getSlots() * (programBytes + teamBytes) > limit)
    kernel.setSlots(*kernel.getSlots() / 2);
}

} // namespace

LogicalResult allocateShared(KernelOp kernel, const Options &options) {
  const Machine &machine = options.machine;
  Allocator team(machine, Space::Team), program(machine, Space::Program),
      kept(machine, Space::Kept);
  for (Allocator *allocator : {&team, &program, &kept}) {
    if (failed(allocator->visit(*kernel.getBody())))
      return failure();
    allocator->total = llvm::alignTo(allocator->total, kMaxAccessBytes);
  }
  if (program.total)
    kernel.setProgramBytes(program.total);
  if (kept.total)
    kernel.setKeptBytes(kept.total);
  shedTeams(kernel, team.total, program.total,
            options.keepsRecipe ? kMaxStaticSharedBytes : machine.sharedBytes);
  if (team.total + program.total > machine.sharedBytes)
    return kernel.emitOpError("needs more shared memory than ") << machine.isa.name() << " has";
  return success();
}

} // namespace kiln::lowering
