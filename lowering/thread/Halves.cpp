#include "lowering/thread/Halves.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The elements whose index has some bit clear, and those that have it set.
struct Halves {
  Tuples lower;
  Tuples higher;
};

Halves splitRegisters(const Fragment &whole, IndexBits bit) {
  const Layout half = whole.layout.without(bit);
  Halves halves;
  for (RegisterBits number : half.eachRegister()) {
    halves.lower.push_back(whole.at(half.registers(number)));
    halves.higher.push_back(whole.at(half.registers(number) | bit));
  }
  return halves;
}

/// A butterfly. Unless `keepsOrder`, a lane's own element is called the lower one, which saves two
/// selects.
Halves splitLanes(ThreadBuilder &builder, const Fragment &whole, ThreadBits lane, bool keepsOrder) {
  Halves halves{whole.registers,
                builder.shuffle(ShuffleKind::Xor, builder.word(lane.value()), whole.registers)};
  if (keepsOrder) {
    const Value isLower = builder.threadHas(lane);
    for (auto [own, other] : llvm::zip(halves.lower, halves.higher))
      std::tie(own, other) = std::pair{builder.selectEach(isLower, own, other),
                                       builder.selectEach(isLower, other, own)};
  }
  return halves;
}

/// The same, but leaves each lane with one value of the register bit `spare`.
Halves splitAndScatter(ThreadBuilder &builder, const Fragment &whole, ThreadBits lane,
                       IndexBits spare, bool keepsOrder) {
  const Value isLower = builder.threadHas(lane);
  const Halves bySpare = splitRegisters(whole, spare);
  Tuples sent;
  for (auto [clear, set] : llvm::zip(bySpare.lower, bySpare.higher))
    sent.push_back(builder.selectEach(isLower, set, clear));
  Halves halves;
  for (auto [clear, set, received] :
       llvm::zip(bySpare.lower, bySpare.higher,
                 builder.shuffle(ShuffleKind::Xor, builder.word(lane.value()), sent))) {
    halves.lower.push_back(builder.selectEach(isLower, clear, keepsOrder ? received : set));
    halves.higher.push_back(keepsOrder ? builder.selectEach(isLower, received, set) : received);
  }
  return halves;
}

/// The layout of a half, with the names that its index bits have in the whole.
Layout layoutInWhole(ThreadBuilder &builder, Value half, IndexBits bit) {
  const unsigned halfBits = indexBits(half.getType());
  return builder.layoutOf(half).renamed(IndexMap::dropping(halfBits + 1, bit).inverse(halfBits));
}

Values applyCombiner(Distributor &thread, CombineOp op, const Values &lower, const Values &higher) {
  Block &combiner = op.getCombiner().front();
  for (auto [argument, value] :
       llvm::zip(combiner.getArguments(), llvm::concat<const Value>(lower, higher)))
    thread.define(argument, {value});
  thread.lower(combiner);
  thread.builder.setLoc(op.getLoc());
  return llvm::map_to_vector<4>(combiner.getTerminator()->getOperands(),
                                [&](Value result) { return thread.scalarOf(result); });
}

} // namespace

void lowerSplit(Distributor &thread, SplitOp op) {
  ThreadBuilder &builder = thread.builder;
  const Fragment whole = thread.fragmentOf(op.getInputs());
  const IndexBits bit = IndexBits::at(op.getBit());
  const ThreadBits lane = whole.layout.threads.preimage(bit);
  const IndexBits spare = layoutInWhole(builder, op.getLower()[0], bit).threads(lane);
  const bool keepsOrder = !op.getUnordered();
  const Halves halves = !lane   ? splitRegisters(whole, bit)
                        : spare ? splitAndScatter(builder, whole, lane, spare, keepsOrder)
                                : splitLanes(builder, whole, lane, keepsOrder);
  thread.define(op.getLower(), halves.lower);
  thread.define(op.getHigher(), halves.higher);
}

void lowerJoin(Distributor &thread, JoinOp op) {
  ThreadBuilder &builder = thread.builder;
  const Layout layout = builder.layoutOf(op.getResult(0));
  const IndexBits bit = IndexBits::at(op.getBit());
  const IndexMap toHalf = IndexMap::dropping(indexBits(op.getType(0)), bit);
  const Fragment lowers = thread.fragmentOf(op.getLower());
  const Fragment highers = thread.fragmentOf(op.getHigher());
  const Value isLower = builder.threadHas(layout.threads.preimage(bit));
  Tuples whole;
  for (RegisterBits number : layout.eachRegister()) {
    const IndexBits index = layout.registers(number);
    const Values &lower = lowers.at(toHalf(index)), &higher = highers.at(toHalf(index));
    whole.push_back(isLower       ? builder.selectEach(isLower, lower, higher)
                    : index & bit ? higher
                                  : lower);
  }
  thread.define(op.getResults(), whole);
}

void lowerCombine(Distributor &thread, CombineOp op) {
  ThreadBuilder &builder = thread.builder;
  const Tuples lower = thread.fragmentOf(op.getLower()).registers;
  auto [layout, results] = thread.fragmentOf(op.getHigher());
  const IndexBits along(op.getAlong().value_or(0));
  const Value isFirstThread = builder.threadHas(layout.threads.preimage(along));
  for (RegisterBits number : layout.eachRegister()) {
    Values &own = results[number];
    if (!op.getAlong() || layout.registers(number) & along)
      own = applyCombiner(thread, op, lower[number], own);
    else if (isFirstThread)
      own = builder.selectEach(isFirstThread, own, applyCombiner(thread, op, lower[number], own));
  }
  thread.define(op.getResults(), results);
}

} // namespace kiln::lowering
