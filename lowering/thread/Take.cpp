#include "lowering/thread/Take.h"

#include "lowering/analysis/TakePattern.h"

#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// A candidate's register in the input, and its element once it is in this thread.
using Candidate = std::pair<RegisterBits, Value>;

class TakeBuilder {
public:
  TakeBuilder(Distributor &thread, TakeOp op)
      : builder(thread.builder), pattern(op), held(builder.layoutOf(op.getInput())),
        wanted(builder.layoutOf(op)), plan(*pattern.planWithinWarps(held, wanted)),
        input(thread.registersOf(op.getInput())), indices(thread.registersOf(op.getIndex())),
        indexRange(thread.analysis[op.getIndex()].range) {}

  Registers build() {
    const Value zero = builder.constant(input.front().getType(), 0);
    const bool isInRange = indexRange.min >= 0 && std::cmp_less(indexRange.max, pattern.length);
    Registers results;
    for (auto [number, candidates] : llvm::zip(wanted.eachRegister(), fetchCandidates())) {
      llvm::sort(candidates, llvm::less_first());
      Value result = candidates.empty() ? zero : pick(sourceOf(number), candidates);
      if (plan.fetches[number.value()].mayBeOutOfRange && !isInRange) {
        const Value index = builder.cast(indices[number], DType::U64);
        result =
            builder.select(builder.compare(Predicate::Lt, index, pattern.length), result, zero);
      }
      results.push_back(result);
    }
    return results;
  }

private:
  /// The index in the input of this thread's element of one register, as a `ui32`.
  Value sourceOf(RegisterBits number) {
    const Value others = builder.bitOr(builder.fromThread(wanted.threads.then(pattern.otherAxes)),
                                       pattern.otherAxes(wanted.registers(number)).value());
    const Value along =
        builder.bitAnd(builder.cast(indices[number], DType::U32), pattern.length - 1);
    return builder.bitOr(others, builder.binary(BinaryKind::Shl, along, pattern.axisShift));
  }

  /// The lane that holds the input's element `source`.
  Value laneOf(Value source) {
    BitMap<IndexBits, ThreadBits> lanes = held.threads.inverse(held.anywhere().count());
    for (ThreadBits &bit : lanes)
      bit &= ThreadBits::first(kLaneBits);
    return builder.apply(lanes, source);
  }

  /// Those of each register. All that come from one lane go together, so narrow ones share words.
  ByRegister<SmallVector<Candidate, 2>> fetchCandidates() {
    ByRegister<SmallVector<Candidate, 2>> fetched(wanted.registerCount());
    std::map<RegisterBits, SmallVector<RegisterBits>> followers;
    for (auto [number, fetch] : llvm::zip(wanted.eachRegister(), plan.fetches))
      if (!fetch.candidates.empty())
        followers[fetch.leader].push_back(number);
    for (const auto &[leader, numbers] : followers) {
      Tuples elements;
      for (RegisterBits number : numbers)
        elements.push_back(valuesOf(input, plan.fetches[number.value()].candidates));
      const std::optional<ThreadBits> flip = plan.fetches[leader.value()].flip;
      if (!flip)
        elements = builder.shuffle(ShuffleKind::Index, laneOf(sourceOf(leader)), elements);
      else if (*flip)
        elements = builder.shuffle(ShuffleKind::Xor, builder.word(flip->value()), elements);
      for (auto [number, values] : llvm::zip(numbers, elements))
        for (auto [from, value] : llvm::zip(plan.fetches[number.value()].candidates, values))
          fetched[number].emplace_back(from, value);
    }
    return fetched;
  }

  /// Selects among sorted candidates, by the highest bit that tells their registers apart.
  Value pick(Value source, ArrayRef<Candidate> candidates) {
    const RegisterBits bit = (candidates.front().first ^ candidates.back().first).highest();
    if (!bit)
      return candidates.front().second;
    const auto clear = candidates.take_until([&](Candidate it) { return bool(it.first & bit); });
    const Value isClear =
        builder.compare(Predicate::Eq, builder.bitAnd(source, held.registers(bit).value()), 0);
    const Value ifClear = pick(source, clear);
    return builder.select(isClear, ifClear, pick(source, candidates.drop_front(clear.size())));
  }

  ThreadBuilder &builder;
  const TakePattern pattern;
  const Layout held, wanted;
  const TakePlan plan;
  const Registers &input, &indices;
  const Interval indexRange;
};

} // namespace

void lowerTake(Distributor &thread, TakeOp op) {
  thread.define(op, TakeBuilder(thread, op).build());
}

} // namespace kiln::lowering
