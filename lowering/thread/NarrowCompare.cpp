#include "lowering/thread/NarrowCompare.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The subtraction and clamps pay for themselves from four different outcomes up.
constexpr unsigned kMinVaryingBits = 2;

std::optional<Interval> onePastEachEnd(Interval interval) { return interval.plus({-1, 1}); }

Value clamp(ThreadBuilder &builder, Value value, Interval limits) {
  return builder.binary(BinaryKind::Min, builder.binary(BinaryKind::Max, value, limits.min),
                        limits.max);
}

} // namespace

NarrowCompare::NarrowCompare(Distributor &thread, CompareOp compare)
    : thread(thread), compare(compare), layout(thread.builder.layoutOf(compare)),
      rooms(layout.registerCount(), Value()) {}

std::optional<NarrowCompare> NarrowCompare::match(Distributor &thread, CompareOp compare) {
  const IndexFacts &index = thread.analysis[compare.getLhs()];
  const IndexFacts &bound = thread.analysis[compare.getRhs()];
  if (index.dtype != DType::I64)
    return std::nullopt;
  NarrowCompare narrow(thread, compare);
  const IndexBits along = index.regular & bound.uniformBits() & narrow.layout.inRegisters();
  const bool isWorthwhile =
      (along & ~thread.analysis[compare].uniformBits()).count() >= kMinVaryingBits;

  const std::optional<Interval> pastIndices = onePastEachEnd(index.range);
  const bool distancesFit = pastIndices && pastIndices->minus(index.range); // For 1 and 2.
  const std::optional<Interval> offsets = index.keeping(along).offsets();
  const bool offsetsFit = offsets && llvm::isInt<31>(offsets->min) && llvm::isInt<31>(offsets->max);
  if (!isWorthwhile || !distancesFit || !offsetsFit)
    return std::nullopt;

  narrow.offsetBits = narrow.layout.registers.preimage(along);
  narrow.pastOffsets = *onePastEachEnd(*offsets);
  if (!bound.range.minus(index.range))
    narrow.pastIndices = pastIndices;
  return narrow;
}

Value NarrowCompare::roomAbove(RegisterBits anchor) {
  ThreadBuilder &builder = thread.builder;
  Value &room = rooms[anchor];
  if (!room) {
    Value bound = thread.registersOf(compare.getRhs())[anchor];
    if (pastIndices)
      bound = clamp(builder, bound, *pastIndices);
    room = builder.sub(bound, thread.registersOf(compare.getLhs())[anchor]);
    room = builder.cast(clamp(builder, room, pastOffsets), DType::I32);
  }
  return room;
}

Value NarrowCompare::build(RegisterBits number) {
  ThreadBuilder &builder = thread.builder;
  const Value room = roomAbove(number & ~offsetBits);
  const int64_t offset =
      thread.analysis[compare.getLhs()].offsetAt(layout.registers(number & offsetBits));
  return builder.compare(compare.getPredicate(), builder.constant(DType::I32, offset), room);
}

} // namespace kiln::lowering
