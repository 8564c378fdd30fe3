#include "lowering/thread/Combining.h"

#include "lowering/layout/IndexMaps.h"
#include "lowering/thread/Exchange.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The elements whose index has some bit clear, and those that have it set. Neither has the bit in
/// its layout.
struct Halves {
  Fragment lower;
  Fragment higher;
};

/// Splits along a bit that is in registers or lanes. Unless `keepsOrder`, a lane's own element is
/// called the lower one, which saves two selects.
Halves split(ThreadBuilder &builder, const Fragment &whole, unsigned bit, bool keepsOrder) {
  const Layout layout = whole.layout.without(bit);
  Halves halves{{layout, {}}, {layout, {}}};
  if (whole.layout.inRegisters() & bit) {
    for (unsigned number = 0; number < layout.registerCount(); ++number) {
      halves.lower.registers.push_back(whole.at(layout.registers(number)));
      halves.higher.registers.push_back(whole.at(layout.registers(number) | bit));
    }
    return halves;
  }
  const unsigned lane = whole.layout.threads.preimage(bit);
  halves.lower.registers = whole.registers;
  halves.higher.registers = builder.shuffle(ShuffleKind::Xor, builder.word(lane), whole.registers);
  if (keepsOrder) {
    const Value isLower = builder.threadHas(lane, 0);
    for (auto [own, other] : llvm::zip(halves.lower.registers, halves.higher.registers))
      std::tie(own, other) = std::pair{builder.selectEach(isLower, own, other),
                                       builder.selectEach(isLower, other, own)};
  }
  return halves;
}

/// Splits along a bit that is in lanes, leaving each lane with one value of the bit `spare`.
Halves splitAndScatter(ThreadBuilder &builder, const Fragment &whole, unsigned bit, unsigned spare,
                       bool keepsOrder) {
  const unsigned lane = whole.layout.threads.preimage(bit);
  const Value isLower = builder.threadHas(lane, 0);
  const Halves bySpare = split(builder, whole, spare, keepsOrder);
  const Layout layout = whole.layout.scattering(spare, bit);
  Halves halves{{layout, {}}, {layout, {}}};
  SmallVector<Values, 8> sent;
  for (auto [clear, set] : llvm::zip(bySpare.lower.registers, bySpare.higher.registers))
    sent.push_back(builder.selectEach(isLower, set, clear));
  for (auto [clear, set, received] :
       llvm::zip(bySpare.lower.registers, bySpare.higher.registers,
                 builder.shuffle(ShuffleKind::Xor, builder.word(lane), sent))) {
    halves.lower.registers.push_back(
        builder.selectEach(isLower, clear, keepsOrder ? received : set));
    halves.higher.registers.push_back(keepsOrder ? builder.selectEach(isLower, received, set)
                                                 : received);
  }
  return halves;
}

/// The inverse of `split`.
Fragment join(ThreadBuilder &builder, const Halves &halves, const Layout &layout, unsigned bit) {
  const Value isLower = builder.threadHas(layout.threads.preimage(bit), 0);
  Fragment whole{layout, {}};
  for (unsigned number = 0; number < layout.registerCount(); ++number) {
    const unsigned index = layout.registers(number);
    const Values &lower = halves.lower.at(index), &higher = halves.higher.at(index);
    whole.registers.push_back(isLower       ? builder.selectEach(isLower, lower, higher)
                              : index & bit ? higher
                                            : lower);
  }
  return whole;
}

Fragment combineHalves(const Halves &halves, Combiner combine) {
  Fragment combined{halves.lower.layout, {}};
  for (auto [lower, higher] : llvm::zip(halves.lower.registers, halves.higher.registers))
    combined.registers.push_back(combine(lower, higher));
  return combined;
}

/// Brings all the bits of `combined` that are in warps into registers, with one barrier.
Fragment gatherWarps(ThreadBuilder &builder, const Fragment &fragment, unsigned combined) {
  return exchange(builder, fragment,
                  fragment.layout.gathering(combined & fragment.layout.inWarps()));
}

/// Whether swapping the combiner's operands keeps its result's bits.
bool commutesExactly(ReduceOp op) {
  Block &combiner = op.getCombiner().front();
  auto binary = dyn_cast<BinaryOp>(combiner.front());
  return op.getAnyOrder() ||
         (binary && llvm::hasNItems(combiner, 2) && binary.getKind() == BinaryKind::Add &&
          llvm::equal(binary.getOperands(), combiner.getArguments()) &&
          combiner.back().getOperand(0) == binary);
}

/// Puts each of `prefixes` before its element of `own`, except at the start of the axis, where the
/// index bits of `along` are all clear and there is no prefix.
Fragment extend(ThreadBuilder &builder, const Fragment &prefixes, const Fragment &own,
                unsigned along, Combiner combine) {
  const Layout &layout = own.layout;
  const Value isFirstThread = builder.threadHas(layout.threads.preimage(along), 0);
  Fragment extended = own;
  for (auto [number, elements] : llvm::enumerate(extended.registers)) {
    const Values &prefix = prefixes.registers[number];
    if (layout.registers(number) & along)
      elements = combine(prefix, elements);
    else if (isFirstThread)
      elements = builder.selectEach(isFirstThread, elements, combine(prefix, elements));
  }
  return extended;
}

/// For each of `blocks`, the combination of those before it along the index bits of `along`. The
/// way up combines pairs into larger blocks; the way down needs no more from other threads.
Fragment exclusivePrefixes(ThreadBuilder &builder, const Fragment &blocks, unsigned along,
                           Combiner combine) {
  if (!along)
    return blocks; // The first block has no prefix, so any value will do.
  const unsigned bit = along & -along, rest = along ^ bit;
  if (blocks.layout.inWarps() & bit)
    return exchange(builder,
                    exclusivePrefixes(builder, gatherWarps(builder, blocks, along), along, combine),
                    blocks.layout);
  const Halves halves = split(builder, blocks, bit, /*keepsOrder=*/true);
  const Fragment ofPairs =
      rest ? exclusivePrefixes(builder, combineHalves(halves, combine), rest, combine)
           : halves.lower;
  return join(builder, {ofPairs, extend(builder, ofPairs, halves.lower, rest, combine)},
              blocks.layout, bit);
}

} // namespace

Fragment lowerReduce(ThreadBuilder &builder, ReduceOp op, Fragment input, Combiner combine) {
  const bool keepsOrder = !commutesExactly(op);
  const SmallVector<unsigned> order = reductionOrder(op, input.layout);
  for (ArrayRef<unsigned> later = order; !later.empty();) {
    const unsigned bit = 1U << later.consume_front();
    if (input.layout.inWarps() & bit)
      input = gatherWarps(builder, input, combinedBits(op));
    const unsigned spare = input.layout.inLanes() & bit ? spareBitOf(input.layout, later) : 0;
    input = combineHalves(spare ? splitAndScatter(builder, input, bit, spare, keepsOrder)
                                : split(builder, input, bit, keepsOrder),
                          combine);
  }
  return input;
}

Fragment lowerScan(ThreadBuilder &builder, ScanOp op, const Fragment &input, Combiner combine) {
  const unsigned along = combinedBits(op);
  return extend(builder, exclusivePrefixes(builder, input, along, combine), input, along, combine);
}

} // namespace kiln::lowering
