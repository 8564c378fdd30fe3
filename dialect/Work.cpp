#include "dialect/Work.h"

#include "dialect/Kinds.h"
#include "dialect/Ops.h"

using namespace mlir;

namespace kiln::ir {
namespace {

unsigned instructionsFor(Effort effort) {
  switch (effort) {
  case Effort::Instruction:
    return 1;
  case Effort::Division:
    return 8;
  case Effort::Function:
    return 14;
  }
  llvm_unreachable("not an effort");
}

// In instructions. An access has an address and a test of each index, and a twin for full tiles.
constexpr int64_t kAccess = 8, kIndex = 4;
constexpr int64_t kExchange = 16; ///< Of one value between threads, with its address.
constexpr int64_t kBranch = 16;
/// Of a product: an instruction of the tensor cores does 16 of K for each of 4 sums.
constexpr int64_t kDepthPerInstruction = 64;

/// Even the least of what is not plain arithmetic has edge cases to test, or a twin on the CPU.
int64_t lengthPerElement(Operation *op) {
  constexpr int64_t kLeast = 4;
  const auto lengthFor = [&](Effort effort) {
    return std::max<int64_t>(instructionsFor(effort), kLeast);
  };
  if (auto unary = dyn_cast<UnaryOp>(op))
    return lengthFor(traitsOf(unary.getKind()).effort);
  if (auto binary = dyn_cast<BinaryOp>(op)) {
    using enum BinaryKind;
    const bool isPlain = llvm::is_contained({Add, Sub, Mul, And, Or, Xor}, binary.getKind());
    return isPlain ? 1 : lengthFor(traitsOf(binary.getKind()).effort);
  }
  if (!isa<CastOp>(op))
    return 1;
  const bool hasStorage = isStorage(dtypeOf(op->getOperand(0).getType())) ||
                          isStorage(dtypeOf(op->getResult(0).getType()));
  return hasStorage ? lengthFor(Effort::Division) : kLeast;
}

/// Of `op` alone, where a thread holds this many elements of its largest tile.
int64_t ownLength(Operation *op, int64_t held) {
  if (auto access = dyn_cast<AccessOpInterface>(op))
    return held * (kAccess + kIndex * std::ssize(access.getIndices()));
  if (isa<ConstantOp, SplatOp, ReshapeOp>(op))
    return 0;
  if (op->hasTrait<PerElement>())
    return held * lengthPerElement(op);
  if (auto table = dyn_cast<TableOp>(op)) // Each thread selects among all of them.
    return std::ssize(table.getValues());
  if (auto dot = dyn_cast<DotOp>(op)) // Its operands pass through shared memory.
    return held * (kExchange + dot.getA().getType().getShape()[1] / kDepthPerInstruction);
  if (isa<TakeOp, TransposeOp, SliceOp>(op))
    return held * kExchange;
  return held;
}

int64_t lengthOf(Operation *op, unsigned threadBits) {
  int64_t inner = 0, held = 1, carried = 0;
  for (Region &region : op->getRegions())
    for (Operation &within : region.getOps())
      inner += lengthOf(&within, threadBits);
  const auto heldOf = [&](Type type) {
    return std::max<int64_t>(elementCount(type) >> threadBits, 1);
  };
  for (Type type : op->getOperandTypes())
    held = std::max(held, heldOf(type));
  for (Type type : op->getResultTypes()) {
    held = std::max(held, heldOf(type));
    carried += heldOf(type);
  }

  if (isa<ReduceOp, ScanOp>(op)) {
    // A step for each element that a thread holds, and for each bit of a thread's number.
    const int64_t steps = std::min(threadBits, indexBits(op->getOperand(0).getType()));
    const int64_t passes = isa<ScanOp>(op) ? 3 : 1;
    return passes * ((held + steps) * inner + steps * kExchange * carried);
  }
  return op->getNumRegions() ? kBranch + 2 * carried + inner : ownLength(op, held);
}

} // namespace

int64_t codeLength(Operation *op, unsigned warps) {
  return lengthOf(op, support::kLaneBits + llvm::Log2_32(warps));
}

/// Small tiles get 8 elements a thread, which is one wide access of 16-bit data. Larger ones get
/// more, so that each thread has several loads in flight.
unsigned warpsForLargestTile(Operation *kernel) {
  constexpr unsigned kOneWarpBits = 8;
  //                  up to 256, 512, 1K, 2K, 4K, 8K, 16K, 32K, 64K elements
  constexpr std::array kWarps = {1U, 2U, 4U, 4U, 8U, 8U, 16U, 16U, 32U};
  static_assert(kWarps.size() == kMaxIndexBits - kOneWarpBits + 1);

  unsigned bits = kOneWarpBits;
  kernel->walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      bits = std::max(bits, indexBits(type));
  });
  return kWarps[bits - kOneWarpBits];
}

unsigned instructionsPerElement(Operation *op) {
  if (auto unary = dyn_cast<UnaryOp>(op))
    return instructionsFor(traitsOf(unary.getKind()).effort);
  // A division by a constant is a multiplication.
  if (auto binary = dyn_cast<BinaryOp>(op); binary && !constantOf(binary.getRhs()))
    return instructionsFor(traitsOf(binary.getKind()).effort);
  return op->hasTrait<PerElement>() ? 1 : 0;
}

} // namespace kiln::ir
