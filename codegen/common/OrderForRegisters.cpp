#include "codegen/common/Passes.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

#include <vector>

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Which instructions are placed in the order of the source, each after what it needs.
enum class Roots : uint8_t {
  /// Accesses and shuffles. Each result is then finished in turn, which suits code on whole tiles.
  Pinned,
  /// Whatever joins two values too. That suits code which takes a part at a time through many sums.
  Joins,
};

/// Places an instruction when something needs it, or as soon as doing so costs no register.
class BlockScheduler {
public:
  explicit BlockScheduler(BasicBlock &block) {
    const Instruction *end = block.getTerminator();
    DenseMap<Value *, unsigned> numbers;
    for (Instruction &instruction : block) {
      numbers[&instruction] = nodes.size();
      nodes.push_back({&instruction});
      Node &node = nodes.back();
      node.isPlaced = isa<PHINode>(instruction) || &instruction == end;
      node.isPinned = instruction.mayHaveSideEffects() || instruction.mayReadOrWriteMemory();
      node.escapes = any_of(instruction.users(), [&](User *user) {
        return cast<Instruction>(user)->getParent() != &block || isa<PHINode>(user) || user == end;
      });
      if (node.isPlaced)
        continue;
      for (Value *operand : instruction.operands())
        if (auto found = numbers.find(operand);
            found != numbers.end() && !is_contained(node.operands, found->second))
          node.operands.push_back(found->second);
      sort(node.operands);
      for (unsigned operand : node.operands) {
        nodes[operand].users.push_back(nodes.size() - 1);
        ++nodes[operand].usersLeft;
      }
    }
  }

  void run(Roots roots) {
    for (unsigned i = 0; i < nodes.size(); ++i)
      if (nodes[i].isPinned || (roots == Roots::Joins && nodes[i].operands.size() > 1))
        demand(i);
    for (unsigned i = 0; i < nodes.size(); ++i)
      if (nodes[i].users.empty())
        demand(i);
  }

  std::vector<Instruction *> order;
  /// The most values of this block that are alive at once.
  unsigned pressure = 0;

private:
  struct Node {
    Instruction *instruction;
    SmallVector<unsigned, 3> operands = {}; ///< Those of this block.
    SmallVector<unsigned, 2> users = {};
    unsigned usersLeft = 0;
    bool isPlaced = false;
    bool isPinned = false;
    bool escapes = false; ///< It is alive at the block's end.

    bool isAlive() const { return usersLeft > 0 || escapes; }
  };

  /// Places a node after its operands, depth first.
  void demand(unsigned root) {
    SmallVector<unsigned> stack = {root};
    while (!stack.empty()) {
      const unsigned top = stack.back();
      if (nodes[top].isPlaced) {
        stack.pop_back();
      } else if (const unsigned *missing = firstMissing(nodes[top])) {
        stack.push_back(*missing);
      } else {
        place(top);
        // A load's first use waits, so that the loads after it are issued with it.
        if (!nodes[top].isPinned)
          placeWhatIsFree();
      }
    }
  }

  const unsigned *firstMissing(const Node &node) const {
    const auto *found = find_if(node.operands, [&](unsigned i) { return !nodes[i].isPlaced; });
    return found == node.operands.end() ? nullptr : found;
  }

  void place(unsigned number) {
    Node &node = nodes[number];
    order.push_back(node.instruction);
    node.isPlaced = true;
    candidates.append(node.users);
    alive += node.isAlive() ? 1 : 0;
    for (unsigned operand : node.operands) {
      Node &source = nodes[operand];
      if (--source.usersLeft == 1)
        candidates.append(source.users);
      alive -= source.isAlive() || isa<PHINode>(source.instruction) ? 0 : 1;
    }
    pressure = std::max(pressure, alive);
  }

  /// The last user of a value can take over its register.
  void placeWhatIsFree() {
    const auto diesNext = [&](unsigned i) { return nodes[i].usersLeft == 1 && !nodes[i].escapes; };
    while (!candidates.empty()) {
      const unsigned number = candidates.pop_back_val();
      const Node &node = nodes[number];
      if (!node.isPlaced && !node.isPinned && !firstMissing(node) &&
          any_of(node.operands, diesNext))
        place(number);
    }
  }

  unsigned alive = 0;
  std::vector<Node> nodes;
  SmallVector<unsigned> candidates;
};

void reorder(BasicBlock &block) {
  // Below this, the order that keeps loads together wins whatever it costs.
  constexpr unsigned kPlenty = 32;
  BlockScheduler best(block);
  best.run(Roots::Pinned);
  if (best.pressure > kPlenty) {
    BlockScheduler other(block);
    other.run(Roots::Joins);
    if (4 * other.pressure < 3 * best.pressure)
      best = std::move(other);
  }
  for (Instruction *instruction : best.order)
    instruction->moveBefore(block.getTerminator()->getIterator());
}

} // namespace

void orderForRegisters(Module &module) {
  for (Function &function : module)
    for (BasicBlock &block : function)
      reorder(block);
}

} // namespace kiln::codegen
