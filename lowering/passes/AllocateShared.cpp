#include "lowering/passes/Passes.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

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
  explicit Allocator(const Machine &machine) : machine(machine) {}

  LogicalResult visit(Block &block) {
    for (Operation &op : block) {
      if (auto alloc = dyn_cast<SharedAllocOp>(op); alloc && failed(place(alloc)))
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
    freedAfter[lastUserOf(alloc)].push_back(start);
    return success();
  }

  const Machine &machine;
  std::map<unsigned, unsigned> endByStart; ///< Of the live buffers.
  DenseMap<Operation *, SmallVector<unsigned, 2>> freedAfter;
};

} // namespace

LogicalResult allocateShared(KernelOp kernel, const Options &options) {
  return Allocator(options.machine).visit(*kernel.getBody());
}

} // namespace kiln::lowering
