// Wide loads of runs that are misaligned, or whose mask may end within them. A thread reads a run's
// *window*, the aligned chunks that it lies in, and shifts the run out of that:
//
//     chunks    |0 1 2 3|4 5 6 7|8 9 A B|
//     run            2 3 4 5 6 7 8 9
//
// That reads bytes that the kernel did not ask for, but only in a chunk that holds a wanted
// element, and so on a page that is mapped. Two kinds of run are *ragged*, and have their window
// filled one element at a time instead: one that is partly wanted, and one whose window crosses an
// end of the view's span. Few are, so that code lies behind a branch. The shifts come after it, and
// so nothing waits for a load until the next loads have started.

#include "lowering/thread/Accesses.h"
#include "lowering/thread/Windows.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

class WindowLoad : ThreadAccess {
public:
  explicit WindowLoad(const ThreadAccess &access)
      : ThreadAccess(access), isAligned(plan.alignment >= plan.chunkBytes) {
    if (!isAligned)
      findEndChunks();
  }

  Registers emit(Registers fallbacks);

private:
  struct Window {
    RegisterBits first; ///< The run's first register.
    RunMask mask;
    Value misalignment; ///< The bytes before the run, as a `ui32`.
    Value address;
    Value filler;        ///< A word of the elements that stand for those that are not read.
    Value isRagged = {}; ///< Null if it never is.
    Values words = {};
  };

  std::pair<std::optional<int64_t>, std::optional<int64_t>> knownMisalignmentsOfSpan();
  void findEndChunks();
  Value staysInSpan(const Window &window);
  Window readChunks(const RunRegisters &run, Value filler);
  Values readElements(const Window &window);
  void mendIfRagged(ArrayRef<Window *> windows, function_ref<void()> mend);
  void mendRagged(MutableArrayRef<Window> windows);

  const bool isAligned;
  /// The chunks of the bytes just outside the span, by the low words of their addresses. Null for
  /// an end that lies between two chunks, which no window can cross.
  Value chunkBefore, chunkAfter;
};

/// How many elements into a chunk the span starts and ends, where that is known.
std::pair<std::optional<int64_t>, std::optional<int64_t>> WindowLoad::knownMisalignmentsOfSpan() {
  const IndexAnalysis &analysis = thread.analysis;
  const int64_t perChunk = plan.chunkBytes / pattern.elementBytes;
  if (analysis[view.getAddress()].baseZeros < llvm::Log2_32(plan.chunkBytes))
    return {};
  std::optional<int64_t> start = 0, end = 1;
  for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides())) {
    const IndexFacts &size = analysis[extent], &step = analysis[stride];
    if (step.baseZeros >= llvm::Log2_64(perChunk))
      continue;
    const std::optional<int64_t> known = step.asConstant();
    if (!known)
      return {};
    // The axis reaches `(extent - 1) * stride` elements, to one side.
    std::optional<int64_t> &side = *known < 0 ? start : end;
    const bool fillsChunks = size.baseZeros + step.baseZeros >= llvm::Log2_64(perChunk);
    if (side && (fillsChunks || size.asConstant()))
      side =
          (*side + (size.asConstant().value_or(0) % perChunk - 1) * (*known % perChunk)) % perChunk;
    else
      side.reset();
  }
  return {start, end};
}

void WindowLoad::findEndChunks() {
  const Value first = lowWordOf(thread.scalarOf(view.getAddress()));
  Value below = builder.word(0), length = builder.word(0);
  for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides())) {
    const Value step = thread.scalarOf(stride);
    const Value reach =
        builder.mul(builder.sub(lowWordOf(thread.scalarOf(extent)), 1), lowWordOf(step));
    const Value isNegative = lowWordOf(builder.binary(BinaryKind::Shr, step, 63));
    below = builder.add(below, builder.bitAnd(reach, isNegative));
    length = builder.add(length, reach);
  }
  const auto chunkAt = [&](Value elements, int64_t bytes) {
    const Value address = builder.add(first, builder.mul(elements, pattern.elementBytes));
    return builder.bitAnd(builder.add(address, bytes), -int64_t{plan.chunkBytes});
  };
  const auto [start, end] = knownMisalignmentsOfSpan();
  if (start != 0)
    chunkBefore = chunkAt(below, -1);
  if (end != 0)
    chunkAfter = chunkAt(builder.sub(length, below), pattern.elementBytes);
}

/// A wanted run lies in the span, so its window leaves it only by starting in the chunk before or
/// ending in the chunk after. Low words can be equal by chance, which merely makes a run ragged.
Value WindowLoad::staysInSpan(const Window &window) {
  const int64_t offset = offsetOf(window.first);
  // With no mask, a run that lies a chunk further out shows that the span goes on.
  const auto isShielded = [&](int64_t direction) {
    return !access.getMask() && llvm::any_of(runs, [&](const RunRegisters &other) {
      return anchorOf(other[0]) == anchorOf(window.first) && llvm::isInt<32>(offset) &&
             llvm::isInt<32>(offsetOf(other[0])) &&
             (offsetOf(other[0]) - offset) * direction >= plan.chunkBytes;
    });
  };
  // Runs that share an anchor share the subtraction.
  const Value origin = builder.sub(lowWordOf(anchors[anchorOf(window.first)]), window.misalignment);
  const auto avoids = [&](Value chunk, int64_t distance) {
    return builder.compare(Predicate::Ne, builder.sub(chunk, origin),
                           builder.add(builder.word(offset), distance));
  };
  return builder.both(!chunkBefore || isShielded(-1) ? Value() : avoids(chunkBefore, 0),
                      !chunkAfter || isShielded(1) ? Value() : avoids(chunkAfter, plan.runBytes));
}

WindowLoad::Window WindowLoad::readChunks(const RunRegisters &run, Value filler) {
  const Value misalignment = misalignmentOf(run[0], plan.chunkBytes);
  const Value origin =
      builder.sub(anchors[anchorOf(run[0])], builder.cast(misalignment, DType::I64));
  Window window{run[0], maskOf(run), misalignment, builder.add(origin, offsetOf(run[0])), filler};

  const Value fits = isAligned ? Value() : staysInSpan(window);
  const Value isWide = builder.both(window.mask.all(), fits);
  if (fits || window.mask.canSplit())
    window.isRagged = builder.both(window.mask.some(), builder.unary(UnaryKind::Not, isWide));

  const Values fillers(plan.chunkBytes / kWordBytes, filler);
  const auto readChunk = [&](int64_t offset, Value predicate) {
    window.words.append(read(builder.add(window.address, offset), ValueRange(fillers).getTypes(),
                             predicate, fillers));
  };
  for (unsigned offset = 0; offset < plan.runBytes; offset += plan.chunkBytes)
    readChunk(offset, isWide);
  if (!isAligned) // A run that turns out to be aligned has nothing in its last chunk.
    readChunk(plan.runBytes, builder.both(isWide, builder.compare(Predicate::Ne, misalignment, 0)));
  return window;
}

/// Not a loop, which would wait for each element in turn.
Values WindowLoad::readElements(const Window &window) {
  const unsigned size = pattern.elementBytes;
  const unsigned reach = plan.runBytes + (isAligned ? 0 : plan.chunkBytes - plan.alignment);
  Values elements = unpackWords(builder, Values(window.words.size(), window.filler), size);
  const Values wanted = window.mask.each(
      window.mask.whole(), elementsIn(builder, window.misalignment, size), reach / size);
  for (auto [place, isWanted] : llvm::enumerate(wanted))
    elements[place] = read(builder.add(window.address, static_cast<int64_t>(place * size)),
                           elements[place].getType(), isWanted, elements[place])[0];
  return packWords(builder, elements);
}

/// Puts `mend`, which gives these windows other words, behind a test that one of them is ragged.
void WindowLoad::mendIfRagged(ArrayRef<Window *> windows, function_ref<void()> mend) {
  const auto allWords = [&] {
    Values words;
    for (const Window *window : windows)
      words.append(window->words);
    return words;
  };
  Value isAnyRagged = windows[0]->isRagged;
  for (const Window *window : windows)
    isAnyRagged = builder.bitOr(isAnyRagged, window->isRagged);
  const Values unmended = allWords();
  const auto mended = [&] {
    mend();
    return allWords();
  };
  const Values merged = builder.branch(isAnyRagged, mended, [&] { return Values(unmended); });
  const Value *next = merged.begin();
  for (Window *window : windows)
    for (Value &word : window->words)
      word = *next++;
}

/// Runs in the same columns of different rows tend to be ragged together, so they share a branch,
/// and their loads are in flight together. The others have their own, which saves registers.
void WindowLoad::mendRagged(MutableArrayRef<Window> windows) {
  SmallVector<Window *> suspects;
  llvm::MapVector<unsigned, SmallVector<Window *, 1>> byColumn;
  for (Window &window : windows)
    if (window.isRagged) {
      suspects.push_back(&window);
      byColumn[(window.first ^ anchorOf(window.first)).value()].push_back(&window);
    }
  const auto mendColumns = [&] {
    for (const auto &column : llvm::make_second_range(byColumn))
      mendIfRagged(column, [&] {
        for (Window *window : column)
          window->words =
              column.size() == 1
                  ? readElements(*window)
                  : builder.selectEach(window->isRagged, readElements(*window), window->words);
      });
  };
  if (byColumn.size() > 1)
    mendIfRagged(suspects, mendColumns);
  else
    mendColumns();
}

Registers WindowLoad::emit(Registers fallbacks) {
  const Type element = elementOf(access.getData().getType());
  // A shift leaves a window of one repeated element as it is. Other fallbacks are chosen after it.
  const auto hasOneFallback = [&](const RunRegisters &run) {
    return llvm::all_equal(valuesOf(fallbacks, run));
  };
  // Padding keeps its fallbacks themselves, so that what is computed from them can be shared.
  llvm::erase_if(runs, [&](const RunRegisters &run) {
    return access.getMask() &&
           llvm::all_of(run, [&](RegisterBits number) { return constantOf(maskOf(number)) == 0; });
  });
  SmallVector<Window, 4> windows;
  for (const RunRegisters &run : runs) {
    const Values repeated(kWordBytes / pattern.elementBytes, fallbacks[run[0]]);
    windows.push_back(readChunks(run, packWords(builder, repeated)[0]));
  }
  mendRagged(windows);

  Registers results = fallbacks;
  for (auto [run, window] : llvm::zip(runs, windows)) {
    const Values words = isAligned ? window.words
                                   : dropBytes(builder, window.words, plan.runBytes / kWordBytes,
                                               window.misalignment, plan.alignment);
    const bool isFilled = !access.getMask() || hasOneFallback(run);
    for (auto [number, value] : llvm::zip(run, builder.fromWords(words, element)))
      results[number] = isFilled ? value : builder.select(maskOf(number), value, fallbacks[number]);
  }
  return results;
}

} // namespace

Registers ThreadAccess::loadWindows(Registers fallbacks) {
  return WindowLoad(*this).emit(std::move(fallbacks));
}

} // namespace kiln::lowering
