#include "lowering/passes/Passes.h"

#include "dialect/ControlFlow.h"
#include "dialect/Teams.h"
#include "lowering/analysis/ApartRegions.h"
#include "lowering/analysis/Effects.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Past this many effects since a barrier, or pairs of effects to compare, a barrier is placed
/// unasked. That keeps the pass linear.
constexpr size_t kMaxPending = 128, kMaxPairs = 1024;

/// What a piece of code does to memory before its first barrier, and after its last.
struct Summary {
  Effects head;
  Effects tail;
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
  explicit BarrierPlacer(KernelOp kernel)
      : hazards(kernel), apart(kernel), hasOneTeam(!teamsOf(kernel).areSeveral()) {}

  /// Places the barriers within `block`, which follows the code of `summary`, and appends it.
  void visit(Block &block, Summary &summary) {
    for (Operation &op : block) {
      const Summary next = visit(&op);
      if (conflict(summary.tail, next.head, /*loop=*/nullptr))
        insertBarrier(&op, summary);
      summary.append(next);
    }
  }

  bool hasFailed = false;

private:
  Summary visit(Operation *op) {
    Summary summary = visitAlone(op);
    if (hasOneTeam || !apart.startsAt(op))
      return summary;
    // The barriers within hold one team, and so hide nothing from the code around.
    Effects all;
    op->walk([&](Operation *inner) {
      if (!isControlFlow(inner) && !isa<BarrierOp>(inner))
        all.add(Effects::of(inner).value_or(Effects()));
    });
    return {all, all};
  }

  Summary visitAlone(Operation *op) {
    if (isa<scf::IfOp>(op))
      return visitBranches(op);
    if (isLoop(op))
      return visitLoop(op);
    if (isa<BarrierOp>(op))
      return kBarrier;
    const std::optional<Effects> effects = Effects::of(op);
    hasFailed |= !effects;
    return effects ? Summary{*effects, *effects} : Summary();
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
    Effects atExit;
    for (Region &region : loop->getRegions()) {
      atExit = iteration.tail;
      visit(region.front(), iteration);
    }
    if (conflict(isSpreadLoop(loop) || isProgramLoop(loop) ? sharedByIterations(iteration.tail)
                                                           : iteration.tail,
                 iteration.head, loop))
      insertBarrier(loop->getRegions().back().front().getTerminator(), iteration);
    iteration.tail.add(atExit);
    iteration.isOpen = true;
    return iteration;
  }

  /// Programs, and a spread loop's iterations, have their own elements of tensors, and their own
  /// kept tiles.
  static Effects sharedByIterations(const Effects &effects) {
    const auto isShared = [](const SharedEffect &effect) { return effect.space != Space::Kept; };
    return {{}, llvm::filter_to_vector<2>(effects.onShared, isShared)};
  }

  /// Whether each is run by just one team, the same for both.
  bool areOfOneTeam(TensorEffect first, TensorEffect second, Operation *loop) const {
    Operation *region = apart.around(first.op);
    if (hasOneTeam || region != apart.around(second.op))
      return hasOneTeam;
    return region ? !loop || region->isAncestor(loop) : first.writes && second.writes;
  }

  template <typename Effect>
  static bool anyPair(const SmallVectorImpl<Effect> &before, const SmallVectorImpl<Effect> &after,
                      auto conflicts) {
    const bool areMany = before.size() > kMaxPending || before.size() * after.size() > kMaxPairs;
    return (areMany && !after.empty()) || llvm::any_of(after, [&](Effect second) {
             return llvm::any_of(before, [&](Effect first) { return conflicts(first, second); });
           });
  }

  bool conflict(const Effects &before, const Effects &after, Operation *loop) const {
    return anyPair(before.onShared, after.onShared, std::mem_fn(&SharedEffect::conflictsWith)) ||
           anyPair(before.onTensors, after.onTensors, [&](TensorEffect first, TensorEffect second) {
             return areOfOneTeam(first, second, loop) ? hazards.conflict(first, second, loop)
                                                      : hazards.mayMeet(first, second, loop);
           });
  }

  static void insertBarrier(Operation *before, Summary &summary) {
    OpBuilder builder(before);
    BarrierOp::create(builder, before->getLoc());
    summary.append(kBarrier);
  }

  const HazardAnalysis hazards;
  const ApartRegions apart;
  const bool hasOneTeam;
};

} // namespace

LogicalResult placeBarriers(KernelOp kernel) {
  Summary summary;
  BarrierPlacer placer(kernel);
  placer.visit(*kernel.getBody(), summary);
  // No block may end while another can still post to it.
  const auto isPost = [](const SharedEffect &effect) {
    return effect.writes && effect.space == Space::Program;
  };
  if (kernel.getCluster() && llvm::any_of(summary.tail.onShared, isPost)) {
    OpBuilder builder = OpBuilder::atBlockEnd(kernel.getBody());
    BarrierOp::create(builder, kernel.getLoc());
  }
  return failure(placer.hasFailed);
}

} // namespace kiln::lowering
