// Wide loads of runs that are misaligned, or only partly wanted. A run lies within two aligned
// chunks of its own size, so a thread reads both and shifts the run out of them. That may read
// bytes that the kernel did not ask for, but only in a chunk that holds a wanted element, and so on
// a page that is mapped. Nor does it read any outside the view's span: the few threads whose chunks
// cross its ends read one element at a time instead.

#include "lowering/thread/Accesses.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr unsigned kWordBytes = 4;

/// Bits `shift` to `shift + 31` of the pair `high:low`, where `shift` is at most 32.
Value funnel(ThreadBuilder &builder, Value low, Value high, Value shift) {
  const Value pair = PackOp::create(builder, builder.type(DType::U64), ValueRange{low, high});
  return builder.cast(builder.binary(BinaryKind::Shr, pair, builder.cast(shift, DType::U64)),
                      DType::U32);
}

/// The first half of `words` after dropping `bytes` from their start. It is a multiple of
/// `alignment`, and less than half their size.
Values dropBytes(ThreadBuilder &builder, Values words, Value bytes, unsigned alignment) {
  const unsigned count = words.size() / 2;
  for (unsigned step = count / 2; step > 0 && step * kWordBytes >= alignment; step /= 2) {
    const Value skips = builder.compare(Predicate::Ne, builder.bitAnd(bytes, step * kWordBytes), 0);
    for (unsigned i = 0; i < count + step; ++i)
      words[i] = builder.select(skips, words[i + step], words[i]);
  }
  if (alignment < kWordBytes) {
    const Value shift = builder.mul(builder.bitAnd(bytes, kWordBytes - 1), 8);
    for (unsigned i = 0; i < count; ++i)
      words[i] = funnel(builder, words[i], words[i + 1], shift);
  }
  words.truncate(count);
  return words;
}

} // namespace

/// The memory from a view's lowest element to just past its highest.
std::pair<Value, Value> ThreadAccess::buildSpan() {
  const Value first = thread.scalarOf(view.getAddress());
  Value start = first, end = builder.add(first, pattern.elementBytes);
  for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides())) {
    const Value bytes = builder.mul(thread.scalarOf(stride), pattern.elementBytes);
    const Value last = builder.sub(thread.scalarOf(extent), 1);
    start = builder.add(start, builder.mul(last, builder.binary(BinaryKind::Min, bytes, 0)));
    end = builder.add(end, builder.mul(last, builder.binary(BinaryKind::Max, bytes, 0)));
  }
  return {start, end};
}

/// How far a run starts into its chunk. Runs whole chunks apart share this, and their shifts'
/// tests.
Value ThreadAccess::misalignmentOf(RegisterBits number) {
  if (plan.alignment == plan.runBytes)
    return builder.constant(DType::I64, 0);
  const int64_t lowBits = plan.runBytes - 1;
  return builder.bitAnd(builder.add(anchors[anchorOf(number)], offsetOf(number) & lowBits),
                        lowBits);
}

Value ThreadAccess::chunkOf(RegisterBits number) {
  return builder.add(builder.sub(anchors[anchorOf(number)], misalignmentOf(number)),
                     offsetOf(number));
}

/// The chunk of a run's last byte. That is its first chunk again, if it turns out to be aligned.
Value ThreadAccess::lastChunkOf(RegisterBits number) {
  const Value toEnd =
      builder.bitAnd(builder.unary(UnaryKind::Neg, misalignmentOf(number)), plan.runBytes - 1);
  return builder.add(builder.add(anchors[anchorOf(number)], toEnd), offsetOf(number));
}

Values ThreadAccess::readWindows() {
  const auto [start, end] = buildSpan();
  const unsigned windowBytes = plan.alignment == plan.runBytes ? plan.runBytes : 2 * plan.runBytes;

  // With no masks, the runs between an anchor's lowest and highest need no test.
  const auto isBetweenOthers = [&](const RunRegisters &run) {
    const auto some = [&](auto isBeyond) {
      return llvm::any_of(runs, [&](const RunRegisters &other) {
        return anchorOf(other[0]) == anchorOf(run[0]) &&
               isBeyond(offsetOf(other[0]), offsetOf(run[0]));
      });
    };
    return !access.getMask() && some(std::less()) && some(std::greater());
  };
  Values isWanted;
  Value isSafe;
  for (const RunRegisters &run : runs) {
    Value &any = isWanted.emplace_back(maskOf(run[0]));
    for (RegisterBits number : any ? ArrayRef(run).drop_front() : ArrayRef<RegisterBits>())
      any = builder.bitOr(any, maskOf(number));
    if (isBetweenOthers(run))
      continue;
    const Value chunk = chunkOf(run[0]);
    const Value fits =
        builder.bitAnd(builder.compare(Predicate::Ge, chunk, start),
                       builder.compare(Predicate::Le, chunk, builder.sub(end, windowBytes)));
    isSafe =
        builder.both(isSafe, any ? builder.bitOr(fits, builder.unary(UnaryKind::Not, any)) : fits);
  }
  return builder.branch(
      isSafe, [&] { return readChunks(isWanted); }, [&] { return readElementwise(); });
}

/// Whether a run's first and last chunks are to be read. Null stands for true.
std::pair<Value, Value> ThreadAccess::wantedChunks(const RunRegisters &run) {
  if (!(plan.run.reach() & ~pattern.uniformMask))
    return {maskOf(run[0]), maskOf(run[0])};

  // One bit for each byte of the two chunks, which is set where a wanted element starts.
  Value starts = builder.word(0);
  for (auto [position, number] : llvm::enumerate(run)) {
    const Value start = builder.word(1U << (position * pattern.elementBytes));
    starts = builder.select(maskOf(number), builder.bitOr(starts, start), starts);
  }
  starts =
      builder.binary(BinaryKind::Shl, starts, builder.cast(misalignmentOf(run[0]), DType::U32));
  const int64_t inFirst = (int64_t{1} << plan.runBytes) - 1;
  return {builder.compare(Predicate::Ne, builder.bitAnd(starts, inFirst), 0),
          builder.compare(Predicate::Gt, starts, inFirst)};
}

Values ThreadAccess::readChunks(ArrayRef<Value> isWanted) {
  const Values zeros(plan.runBytes / kWordBytes, builder.word(0));
  const auto types = llvm::to_vector(ValueRange(zeros).getTypes());
  const bool isAligned = plan.alignment == plan.runBytes;
  SmallVector<Values> windows;
  for (auto [run, predicate] : llvm::zip(runs, isWanted)) {
    const Value chunk = chunkOf(run[0]);
    if (isAligned) {
      windows.push_back(read(chunk, types, predicate, zeros));
      continue;
    }
    const auto [wantsFirst, wantsLast] = wantedChunks(run);
    windows.push_back(read(chunk, types, wantsFirst, zeros));
    windows.back().append(read(lastChunkOf(run[0]), types, wantsLast, zeros));
  }
  // Shifts come after all the reads, so that those are in flight together.
  Values words;
  for (auto [run, window] : llvm::zip(runs, windows))
    words.append(isAligned
                     ? window
                     : dropBytes(builder, window, builder.cast(misalignmentOf(run[0]), DType::U32),
                                 plan.alignment));
  return words;
}

/// Not a loop, which would wait for each element in turn. A short tensor that every program reads,
/// such as a norm's weight, sends one thread of each program this way.
Values ThreadAccess::readElementwise() {
  const Type element = builder.getIntegerType(8 * pattern.elementBytes, /*isSigned=*/false);
  const Value zero = builder.constant(element, 0);
  Values elements;
  for (const RunRegisters &run : runs)
    for (RegisterBits number : run)
      elements.append(read(addressOf(number), element, maskOf(number), zero));
  return builder.toWords(elements);
}

} // namespace kiln::lowering
