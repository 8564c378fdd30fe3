// Wide stores of runs that are misaligned, or whose mask may end within them. Where the runs of
// successive lanes follow one another in memory, they form a *chain*. Each lane fetches the next
// run by a shuffle, and writes the aligned chunk that starts within its own:
//
//     runs          |  lane 0 |  lane 1 |  lane 2 |  lane 3 |
//     chunks    |   . . |  lane 0 |  lane 1 |  lane 2 | . . .   |
//
// A chunk is written only if both of its runs are wholly wanted. What that leaves, at the ends of a
// chain or of the mask, each thread writes one element at a time from its own runs. An aligned run
// is its own chunk, and needs no chain.

#include "lowering/thread/Accesses.h"
#include "lowering/thread/Windows.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

class WindowStore : ThreadAccess {
public:
  explicit WindowStore(const ThreadAccess &access);

  void emit();

private:
  enum class Side : uint8_t { Before, After };

  /// Something for each run, at its first register.
  using ByRun = Tuples;

  std::optional<RegisterBits> beside(RegisterBits first, Side side) const;
  Value isEndLane(Side side);
  ByRun fetch(const ByRun &own, Side side);
  Registers areWholeWith(const Registers &isWhole, Side side);
  void when(Value condition, function_ref<void()> build);
  void writeAligned();
  void writeChains();
  void writeElements(RegisterBits first, const RunMask &mask, RunMask::Part part);

  const Value isOwner;
  /// A chain takes the lowest bits of the lane's number, and may go on through registers.
  const ThreadBits chainLanes;
  BitMap<RunBits, RegisterBits> chainRegisters;
  ByRun words;
  SmallVector<RunMask, 4> masks;
};

WindowStore::WindowStore(const ThreadAccess &access)
    : ThreadAccess(access), isOwner(builder.isOwner(layout)),
      chainLanes(layout.threads.preimage(plan.chain.reach())), words(layout.registerCount()) {
  for (IndexBits bit : llvm::drop_begin(plan.chain, chainLanes.count()))
    chainRegisters.push_back(layout.registers.preimage(bit));
  const Registers &data = thread.registersOf(this->access.getData());
  for (const RunRegisters &run : runs) {
    words[run[0]] = packWords(builder, valuesOf(data, run));
    masks.push_back(maskOf(run));
  }
}

/// The run in which the chain goes on, past the last lane or before the first.
std::optional<RegisterBits> WindowStore::beside(RegisterBits first, Side side) const {
  const RunBits place = chainRegisters.preimage(first);
  if (place == (side == Side::After ? chainRegisters.inputs() : RunBits()))
    return std::nullopt;
  const RunBits other(side == Side::After ? place.value() + 1 : place.value() - 1);
  return first ^ chainRegisters(place ^ other);
}

Value WindowStore::isEndLane(Side side) {
  return builder.threadHas(chainLanes, side == Side::After ? chainLanes : ThreadBits());
}

/// For each run, the values of its neighbour in the chain. They mean nothing where it has none.
WindowStore::ByRun WindowStore::fetch(const ByRun &own, Side side) {
  const Value wrapsAround = isEndLane(side == Side::After ? Side::Before : Side::After);
  ByRun sent = own;
  for (const RunRegisters &run : runs)
    if (const std::optional<RegisterBits> other = beside(run[0], side))
      sent[run[0]] = builder.selectEach(wrapsAround, own[*other], own[run[0]]);
  const Value self = builder.threadId();
  const Value moved = builder.add(self, side == Side::After ? 1 : -1);
  const Value lane = builder.bitOr(builder.bitAnd(moved, chainLanes.value()),
                                   builder.bitAnd(self, (kWarpSize - 1) & ~chainLanes.value()));
  return builder.shuffle(ShuffleKind::Index, lane, sent);
}

/// Whether each run has a neighbour, and both are wholly wanted. Null stands for true.
Registers WindowStore::areWholeWith(const Registers &isWhole, Side side) {
  Registers both = isWhole;
  if (plan.chain.reach() & ~pattern.uniformMask) {
    ByRun own(layout.registerCount());
    for (const RunRegisters &run : runs)
      own[run[0]] = {isWhole[run[0]]};
    const ByRun neighbours = fetch(own, side);
    for (const RunRegisters &run : runs)
      both[run[0]] = builder.bitAnd(both[run[0]], neighbours[run[0]][0]);
  }
  for (const RunRegisters &run : runs)
    if (!beside(run[0], side))
      both[run[0]] = builder.both(both[run[0]], builder.unary(UnaryKind::Not, isEndLane(side)));
  return both;
}

void WindowStore::when(Value condition, function_ref<void()> build) {
  builder.when(builder.both(isOwner, condition), build);
}

void WindowStore::writeElements(RegisterBits first, const RunMask &mask, RunMask::Part part) {
  const Values elements = unpackWords(builder, words[first], pattern.elementBytes);
  const Values wanted = mask.each(part, mask.whole().begin, elements.size());
  const Value address = addressOf(first);
  for (auto [place, element, isWanted] : llvm::enumerate(elements, wanted))
    write(builder.add(address, static_cast<int64_t>(place * pattern.elementBytes)), element,
          isWanted);
}

void WindowStore::writeAligned() {
  Values isSplit;
  Value isAnySplit = builder.constant(DType::Bool, 0);
  for (auto [run, mask] : llvm::zip(runs, masks)) {
    const Value isWhole = mask.all();
    write(addressOf(run[0]), words[run[0]], builder.both(isOwner, isWhole));
    isSplit.push_back(builder.bitAnd(mask.some(), builder.unary(UnaryKind::Not, isWhole)));
    isAnySplit = builder.bitOr(isAnySplit, isSplit.back());
  }
  when(isAnySplit, [&] {
    for (auto [run, mask, condition] : llvm::zip(runs, masks, isSplit))
      when(condition, [&] { writeElements(run[0], mask, mask.whole()); });
  });
}

void WindowStore::writeChains() {
  Registers isWhole(layout.registerCount(), Value());
  for (auto [run, mask] : llvm::zip(runs, masks))
    isWhole[run[0]] = mask.all();
  // A run's *head* is the bytes before its chunk, which belong to the chunk of the run before.
  const Registers isHeadWritten = areWholeWith(isWhole, Side::Before);
  const Registers isRestWritten = areWholeWith(isWhole, Side::After);
  const auto headBytesOf = [&](RegisterBits first) {
    return builder.bitAnd(builder.unary(UnaryKind::Neg, misalignmentOf(first, plan.runBytes)),
                          plan.runBytes - 1);
  };

  const ByRun next = fetch(words, Side::After);
  for (const RunRegisters &run : runs) {
    const RegisterBits first = run[0];
    Values window = words[first];
    window.append(next[first]);
    const Value head = headBytesOf(first);
    const Value origin = builder.add(anchors[anchorOf(first)], builder.cast(head, DType::I64));
    write(builder.add(origin, offsetOf(first)),
          dropBytes(builder, window, words[first].size(), head, plan.alignment),
          builder.both(isOwner, isRestWritten[first]));
  }

  for (auto [run, mask] : llvm::zip(runs, masks)) {
    const RegisterBits first = run[0];
    const Value isWritten = builder.both(isHeadWritten[first], isRestWritten[first]);
    if (!isWritten)
      continue;
    when(builder.both(mask.some(), builder.unary(UnaryKind::Not, isWritten)), [&] {
      const Value head = elementsIn(builder, headBytesOf(first), pattern.elementBytes);
      const auto headIf = [&](Value condition, Value otherwise) {
        return condition ? builder.select(condition, head, otherwise) : head;
      };
      writeElements(first, mask,
                    {headIf(isHeadWritten[first], mask.whole().begin),
                     headIf(isRestWritten[first], mask.whole().end)});
    });
  }
}

void WindowStore::emit() {
  if (plan.chain.empty())
    writeAligned();
  else
    writeChains();
}

} // namespace

void ThreadAccess::storeWindows() { WindowStore(*this).emit(); }

} // namespace kiln::lowering
