#include "lowering/passes/Passes.h"

#include "lowering/analysis/Hazards.h"
#include "lowering/layout/Route.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Past this many pairs of accesses a barrier is placed unasked, which keeps the pass linear.
constexpr size_t kMaxPairs = 1024;

/// What threads do to memory on one side of a piece of code, up to the nearest barrier.
struct Exposure {
  SmallVector<Operation *> accesses;
  bool sharedMemory = false;

  void add(const Exposure &other) {
    llvm::append_range(accesses, other.accesses);
    sharedMemory |= other.sharedMemory;
  }
};

struct Summary {
  Exposure head;
  Exposure tail;
  /// Whether some path through the code meets no barrier.
  bool isOpen = true;

  /// Becomes the summary of this code followed by `next`.
  void append(const Summary &next) {
    if (isOpen)
      head.add(next.head);
    if (!next.isOpen)
      tail = {};
    tail.add(next.tail);
    isOpen &= next.isOpen;
  }
};

const Summary kBarrier{{}, {}, /*isOpen=*/false};

/// Works from the inside out, so that a hazard between a loop and the code before it gets its
/// barrier outside the loop.
class BarrierPlacer {
public:
  explicit BarrierPlacer(KernelOp kernel) : hazards(kernel), warpBits(warpBitsOf(kernel)) {}

  /// Places the barriers within `block`, which follows the code of `summary`, and appends it.
  void visit(Block &block, Summary &summary) {
    for (Operation &op : block) {
      const Summary next = visit(&op);
      if (conflict(summary.tail, next.head, /*loop=*/nullptr))
        insertBarrier(&op, summary);
      summary.append(next);
    }
  }

private:
  Summary visit(Operation *op) {
    if (isa<scf::IfOp>(op))
      return visitBranches(op);
    if (isa<scf::ForOp, scf::WhileOp>(op))
      return visitLoop(op);
    if (isa<BarrierOp>(op))
      return kBarrier;
    Summary summary;
    if (HazardAnalysis::touchesMutableTensor(op))
      summary.tail.accesses = {op};
    if (usesSharedMemory(op, warpBits)) {
      summary.head.sharedMemory = summary.tail.sharedMemory = true;
      summary.isOpen = false;
    } else {
      summary.head = summary.tail;
    }
    return summary;
  }

  Summary visitBranches(Operation *op) {
    Summary either = kBarrier;
    for (Region &region : op->getRegions()) {
      Summary branch;
      for (Block &block : region)
        visit(block, branch);
      either.head.add(branch.head);
      either.tail.add(branch.tail);
      either.isOpen |= branch.isOpen;
    }
    return either;
  }

  Summary visitLoop(Operation *loop) {
    // A `while` is left after its first region, so what is exposed there is exposed after it.
    Summary iteration;
    Exposure atExit;
    for (Region &region : loop->getRegions()) {
      atExit = iteration.tail;
      visit(region.front(), iteration);
    }
    if (conflict(iteration.tail, iteration.head, loop))
      insertBarrier(loop->getRegions().back().front().getTerminator(), iteration);
    iteration.tail.add(atExit);
    iteration.isOpen = true;
    return iteration;
  }

  bool conflict(const Exposure &before, const Exposure &after, Operation *loop) const {
    if ((before.sharedMemory && after.sharedMemory) ||
        before.accesses.size() * after.accesses.size() > kMaxPairs)
      return true;
    return llvm::any_of(after.accesses, [&](Operation *second) {
      return llvm::any_of(before.accesses,
                          [&](Operation *first) { return hazards.conflict(first, second, loop); });
    });
  }

  static void insertBarrier(Operation *before, Summary &summary) {
    OpBuilder builder(before);
    BarrierOp::create(builder, before->getLoc());
    summary.append(kBarrier);
  }

  const HazardAnalysis hazards;
  const unsigned warpBits;
};

} // namespace

void placeBarriers(KernelOp kernel) {
  Summary summary;
  BarrierPlacer(kernel).visit(*kernel.getBody(), summary);
}

} // namespace kiln::lowering
