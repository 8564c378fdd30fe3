#include "lowering/scalar/Passes.h"

#include "lowering/scalar/Rewriter.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Looks through a change to `u8` that keeps the bits.
Value originalOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<CastOp, BitcastOp>(op) || dtypeOf(value.getType()) != DType::U8)
    return value;
  const DType from = dtypeOf(op->getOperand(0).getType());
  const bool keepsBits = from == DType::I8 || (from == DType::F4E2M1 && isa<BitcastOp>(op));
  return keepsBits ? op->getOperand(0) : value;
}

/// What an element is made of: itself, or the two nibbles of `low | high << 4`.
SmallVector<Value, 2> partsOf(Value element) {
  if (BinaryOp both = definedAs(BinaryKind::Or, element))
    if (BinaryOp high = definedAs(BinaryKind::Shl, both.getRhs());
        high && constantOf(high.getRhs()) == 4)
      return {originalOf(both.getLhs()), originalOf(high.getLhs())};
  return {originalOf(element)};
}

struct Casts {
  Type element;
  SmallVector<Value, 8> inputs; ///< The one that ends up lowest comes first.
};

std::optional<Casts> findCasts(PackOp pack) {
  Casts found{partsOf(pack.getElements()[0])[0].getType(), {}};
  for (Value element : pack.getElements()) {
    const SmallVector<Value, 2> parts = partsOf(element);
    if (parts.size() * bitWidth(dtypeOf(found.element)) != bitWidth(dtypeOf(element.getType())))
      return std::nullopt;
    for (Value part : parts) {
      const Value input = sourceOfCast(part);
      if (part.getType() != found.element || !input || !input.getType().isF32())
        return std::nullopt;
      found.inputs.push_back(input);
    }
  }
  return found;
}

/// The last of the operations that make a pack's elements, or null if they are in several blocks.
Operation *lastSourceOf(PackOp pack) {
  Operation *last = originalOf(pack.getElements()[0]).getDefiningOp();
  for (Value element : pack.getElements()) {
    Operation *source = originalOf(element).getDefiningOp();
    if (source->getBlock() != last->getBlock())
      return nullptr;
    if (last->isBeforeInBlock(source))
      last = source;
  }
  return last;
}

class CastPacker {
public:
  CastPacker(KernelOp kernel, const Features &features) : rewriter(kernel), features(features) {}

  void visit(Block &block) {
    Operation *lastBranch = nullptr;
    for (Operation &op : block) {
      if (auto pack = dyn_cast<PackOp>(op))
        rewrite(pack, lastBranch);
      for (Region &region : op.getRegions()) {
        lastBranch = &op;
        for (Block &inner : region)
          visit(inner);
      }
    }
  }

  /// A branch that needs a hoisted word's elements in some other form takes them from the word.
  /// Otherwise the casts' inputs would stay in registers beside it, on every side.
  void shareElements() {
    for (auto &[word, elements] : hoisted) {
      rewriter.setInsertionPointAfter(word);
      auto parts = UnpackOp::create(rewriter, ValueRange(elements).getTypes(), word);
      const auto isInLaterBranch = [&](OpOperand &use) {
        Operation *branch = parts->getBlock()->findAncestorOpInBlock(*use.getOwner());
        return branch && branch != use.getOwner() && parts->isBeforeInBlock(branch) &&
               !isOpTriviallyDead(use.getOwner());
      };
      for (auto [element, part] : llvm::zip_equal(elements, parts.getElements()))
        element.replaceUsesWithIf(part, isInLaterBranch);
    }
  }

private:
  void rewrite(PackOp pack, Operation *lastBranch) {
    const std::optional<Casts> casts = findCasts(pack);
    if (!casts || !CastPackOp::existsFor(dtypeOf(casts->element), casts->inputs.size(), features))
      return;
    rewriter.moveTo(pack);
    // Where a branch or a loop comes between, packing at the casts frees their registers across it,
    // and serves each of its sides that stores.
    Operation *last = lastSourceOf(pack);
    const bool hoists = last && (last->getBlock() != pack->getBlock() ||
                                 (lastBranch && last->isBeforeInBlock(lastBranch)));
    if (hoists) {
      if (auto twin = dyn_cast<CastPackOp>(last->getNextNode());
          twin && twin.getElement() == casts->element &&
          llvm::equal(twin.getInputs(), casts->inputs))
        return rewriter.replace(pack, twin);
      const auto isInAWord = [&](Value element) { return inHoistedWords.contains(element); };
      if (last->getBlock() != pack->getBlock() && llvm::all_of(pack.getElements(), isInAWord))
        return; // `shareElements` will serve it.
      rewriter.setInsertionPointAfter(last);
    }
    auto word = CastPackOp::create(rewriter, pack.getType(), casts->element, casts->inputs);
    rewriter.replace(pack, word);
    if (hoists) {
      hoisted.emplace_back(word, pack.getElements());
      inHoistedWords.insert_range(pack.getElements());
    }
  }

  Rewriter rewriter;
  const Features &features;
  SmallVector<std::pair<CastPackOp, SmallVector<Value, 4>>> hoisted; ///< With their elements.
  DenseSet<Value> inHoistedWords;
};

} // namespace

void packCasts(KernelOp kernel, const Options &options) {
  CastPacker packer(kernel, options.machine.features);
  packer.visit(*kernel.getBody());
  packer.shareElements();
}

} // namespace kiln::lowering
