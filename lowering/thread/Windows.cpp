#include "lowering/thread/Windows.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Bits `shift` to `shift + 31` of the pair `high:low`, where `shift` is below 32.
Value funnel(ThreadBuilder &builder, Value low, Value high, Value shift) {
  const Value pair = PackOp::create(builder, builder.type(DType::U64), ValueRange{low, high});
  return builder.cast(builder.binary(BinaryKind::Shr, pair, builder.cast(shift, DType::U64)),
                      DType::U32);
}

} // namespace

Values dropBytes(ThreadBuilder &builder, Values words, unsigned count, Value bytes,
                 unsigned alignment) {
  for (unsigned step = (words.size() - count) / 2; step > 0 && step * kWordBytes >= alignment;
       step /= 2) {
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

Values packWords(ThreadBuilder &builder, ValueRange elements) {
  Values words = builder.toWords(elements);
  for (Value &word : words)
    word = builder.createOrFold<PackOp>(builder.type(DType::U32), word);
  return words;
}

Values unpackWords(ThreadBuilder &builder, ValueRange words, unsigned bytes) {
  if (bytes == kWordBytes)
    return words;
  const SmallVector<Type> types(kWordBytes / bytes,
                                builder.getIntegerType(8 * bytes, /*isSigned=*/false));
  Values elements;
  for (Value word : words)
    llvm::append_range(elements, UnpackOp::create(builder, types, word).getElements());
  return elements;
}

Value elementsIn(ThreadBuilder &builder, Value bytes, unsigned size) {
  return builder.cast(builder.binary(BinaryKind::Shr, bytes, llvm::Log2_32(size)), DType::I32);
}

} // namespace kiln::lowering
