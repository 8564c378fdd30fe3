#include "codegen/common/Passes.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

#include <vector>

using namespace llvm;

namespace kiln::codegen {
namespace {

/// Places an instruction when something needs it, or as soon as doing so costs no register.
class BlockScheduler {
public:
  explicit BlockScheduler(BasicBlock &block) : end(block.getTerminator()) {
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

  void run() {
    for (unsigned i = 0; i < nodes.size(); ++i)
      if (nodes[i].isPinned)
        demand(i);
    for (unsigned i = 0; i < nodes.size(); ++i)
      if (nodes[i].users.empty())
        demand(i);
  }

private:
  struct Node {
    Instruction *instruction;
    SmallVector<unsigned, 3> operands = {}; ///< Those of this block.
    SmallVector<unsigned, 2> users = {};
    unsigned usersLeft = 0;
    bool isPlaced = false;
    bool isPinned = false;
    bool escapes = false; ///< It is alive at the block's end.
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
    node.instruction->moveBefore(end->getIterator());
    node.isPlaced = true;
    candidates.append(node.users);
    for (unsigned operand : node.operands)
      if (--nodes[operand].usersLeft == 1)
        candidates.append(nodes[operand].users);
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

  Instruction *end;
  std::vector<Node> nodes;
  SmallVector<unsigned> candidates;
};

} // namespace

void orderForRegisters(Module &module) {
  for (Function &function : module)
    for (BasicBlock &block : function)
      BlockScheduler(block).run();
}

} // namespace kiln::codegen
