#include "lowering/thread/SteppedDivision.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

constexpr int64_t kMaxOffsetLimit = 1 << 15;
constexpr int64_t kFactorScale = int64_t{1} << 31;

/// The two real divisions pay for themselves from four results up.
constexpr unsigned kMinIrregularBits = 2;

} // namespace

std::optional<SteppedDivision> SteppedDivision::match(Distributor &thread, BinaryOp division) {
  if (!isTile(division) ||
      !llvm::is_contained({BinaryKind::FloorDiv, BinaryKind::Mod}, division.getKind()))
    return std::nullopt;
  const IndexFacts &numerator = thread.analysis[division.getLhs()];
  const IndexFacts &divisor = thread.analysis[division.getRhs()];
  const IndexBits held = thread.builder.layoutOf(division).inRegisters();
  const bool isWorthwhile =
      numerator.dtype == DType::I64 && !divisor.asConstant() &&
      (held & ~thread.analysis[division].regular).count() >= kMinIrregularBits;
  const bool takesSteps = numerator.isExact() && !(held & ~numerator.regular);
  const bool sharesDivisor = divisor.range.min >= 0 && !(held & ~divisor.uniformBits());
  const std::optional<Interval> offsets = numerator.keeping(held).offsets();
  const bool offsetsFit = offsets && offsets->min == 0 && offsets->max < kMaxOffsetLimit;
  if (!isWorthwhile || !takesSteps || !sharesDivisor || !offsetsFit)
    return std::nullopt;
  return SteppedDivision(thread, division, offsets->max + 1);
}

SteppedDivision::SteppedDivision(Distributor &thread, BinaryOp division, int64_t offsetLimit)
    : thread(thread), division(division), divisor(thread.registersOf(division.getRhs()).front()) {
  ThreadBuilder &builder = thread.builder;
  const Value first = thread.registersOf(division.getLhs()).front();
  quotient = builder.binary(BinaryKind::FloorDiv, first, divisor);
  remainder = builder.binary(BinaryKind::Mod, first, divisor);

  const Value small = builder.binary(BinaryKind::Min, divisor, offsetLimit);
  const Value lowered = builder.sub(remainder, builder.sub(divisor, small));
  smallRemainder = builder.cast(builder.binary(BinaryKind::Max, lowered, 0), DType::U32);
  // A divisor of 0 gives a factor of 0, and so no carry.
  const Value word = builder.cast(small, DType::U32);
  factor = builder.binary(BinaryKind::FloorDiv, builder.add(word, kFactorScale - 1), word);
}

Value SteppedDivision::build(RegisterBits number) {
  ThreadBuilder &builder = thread.builder;
  const IndexBits place = builder.layoutOf(division).registers(number);
  const int64_t offset = thread.analysis[division.getLhs()].offsetAt(place);
  const Value doubled = builder.mul(builder.add(smallRemainder, offset), 2);
  const Value carry = builder.cast(builder.binary(BinaryKind::MulHi, doubled, factor), DType::I64);
  if (division.getKind() == BinaryKind::FloorDiv)
    return builder.add(quotient, carry);
  const Value rest = builder.sub(builder.add(remainder, offset), builder.mul(carry, divisor));
  if (thread.analysis[division.getRhs()].range.min > 0)
    return rest;
  return builder.select(builder.compare(Predicate::Eq, divisor, 0), divisor, rest);
}

} // namespace kiln::lowering
