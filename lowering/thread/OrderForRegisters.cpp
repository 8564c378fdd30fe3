#include "lowering/thread/OrderForRegisters.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

bool isMovable(Operation *op) {
  return op->getNumResults() && !op->getNumRegions() && isMemoryEffectFree(op);
}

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

/// Places each pure operation when something first needs it, or earlier if that frees a register.
class BlockOrderer {
public:
  explicit BlockOrderer(Block &block) : block(block) {
    for (Operation &op : block) {
      if (isMovable(&op))
        unplaced.insert(&op);
      else
        fixed.push_back(&op);
      for (Value input : inputsOf(&op))
        ++usersLeft[input];
    }
    bundleDivisions();
  }

  void run() {
    for (Operation *op : fixed) {
      for (Value input : inputsOf(op))
        demand(input.getDefiningOp());
      place(op);
    }
  }

private:
  using Inputs = llvm::SmallSetVector<Value, 4>;

  /// The values of this block that `op` uses, in its regions too.
  Inputs inputsOf(Operation *op) const {
    Inputs inputs;
    op->walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (operand.getParentBlock() == &block)
          inputs.insert(operand);
    });
    return inputs;
  }

  /// A tile's divisions by one value stay together, where code generation shares their reciprocal.
  void bundleDivisions() {
    DenseMap<Value, unsigned> bundleOfDivisor;
    for (Operation &op : block) {
      auto division = dyn_cast<BinaryOp>(op);
      const bool divides = division && division.getKind() == BinaryKind::Div;
      const auto isBundled = [&](Value input) { return bundleOf.contains(input.getDefiningOp()); };
      if (!divides || llvm::any_of(op.getOperands(), isBundled))
        bundleOfDivisor.clear();
      if (!divides)
        continue;
      const auto [entry, isNew] = bundleOfDivisor.try_emplace(division.getRhs(), bundles.size());
      if (isNew)
        bundles.emplace_back();
      bundles[entry->second].push_back(&op);
      bundleOf[&op] = entry->second;
    }
  }

  SmallVector<Operation *> bundleWith(Operation *op) const {
    const auto found = bundleOf.find(op);
    return found == bundleOf.end() ? SmallVector<Operation *>{op} : bundles[found->second];
  }

  /// Places `root` after all that it needs, depth first.
  void demand(Operation *root) {
    SmallVector<Operation *> stack{root};
    while (!stack.empty()) {
      if (!unplaced.contains(stack.back())) {
        stack.pop_back();
        continue;
      }
      const SmallVector<Operation *> bundle = bundleWith(stack.back());
      const size_t depth = stack.size();
      for (Operation *op : llvm::reverse(bundle))
        for (Value operand : llvm::reverse(op->getOperands()))
          if (unplaced.contains(operand.getDefiningOp()))
            stack.push_back(operand.getDefiningOp());
      if (stack.size() > depth)
        continue;
      for (Operation *op : bundle)
        place(op);
      for (Operation *op : bundle)
        placeFreeUsers(op);
    }
  }

  /// Whether `op` is ready, and is the last user of as many values as it makes.
  bool isFree(Operation *op) const {
    if (!unplaced.contains(op) || bundleOf.contains(op))
      return false;
    unsigned freed = 0;
    for (Value input : inputsOf(op)) {
      if (input.getDefiningOp<ConstantOp>())
        continue;
      if (input.getDefiningOp() && !placed.contains(input.getDefiningOp()))
        return false;
      freed += usersLeft.lookup(input) == 1 ? 1 : 0;
    }
    return freed >= op->getNumResults();
  }

  void placeFreeUsers(Operation *first) {
    SmallVector<Operation *> worklist{first};
    while (!worklist.empty()) {
      Operation *last = worklist.pop_back_val();
      // It may have readied its own users, or left one of its inputs with a single user.
      SmallVector<Operation *> candidates(last->getUsers());
      for (Value input : inputsOf(last))
        if (usersLeft.lookup(input) == 1)
          llvm::append_range(candidates, input.getUsers());
      for (Operation *op : candidates) {
        if (!isFree(op))
          continue;
        for (Value input : op->getOperands())
          if (unplaced.contains(input.getDefiningOp())) // A constant.
            place(input.getDefiningOp());
        place(op);
        worklist.push_back(op);
      }
    }
  }

  void place(Operation *op) {
    op->moveBefore(&block, block.end());
    unplaced.erase(op);
    placed.insert(op);
    for (Value input : inputsOf(op))
      --usersLeft[input];
  }

  Block &block;
  SmallVector<Operation *> fixed;
  DenseSet<Operation *> unplaced;
  DenseSet<Operation *> placed;
  DenseMap<Value, unsigned> usersLeft;
  std::vector<SmallVector<Operation *>> bundles;
  DenseMap<Operation *, unsigned> bundleOf;
};

} // namespace

void orderForRegisters(KernelOp kernel) {
  eraseDeadCode(*kernel.getBody());
  kernel.walk([](Block *block) { BlockOrderer(*block).run(); });
}

} // namespace kiln::lowering
