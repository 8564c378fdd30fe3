// A loop may stand in a header, where any overflow refuses the launch. So nothing here overflows.

#include "kernels_dsl/frontend/check/Range.h"

#include "dialect/TileBuilder.h"
#include "kernels_dsl/frontend/check/Convert.h"
#include "kernels_dsl/frontend/check/Fold.h"

namespace kiln::frontend {
namespace {

using ir::BinaryKind;
using ir::Predicate;
using ir::TileBuilder;
using ir::UnaryKind;
using support::DType;

/// No loop lives to make this many trips, and a sum of two such counts fits an `i64`.
constexpr int64_t kMaxTrips = int64_t{1} << 61;

bool isU64(mlir::Value value) { return value && dtypeOf(value) == DType::U64; }

/// An `i64` where that is sure to hold the value, and else a `u64`.
llvm::Expected<mlir::Value> toBound(Context &context, const Operand &operand, bool isBesideU64) {
  if (isBesideU64 && operand.value.as<llvm::APInt>() && !adopts(operand.value, DType::I64))
    return toTyped(context, operand, DType::U64, "range");
  mlir::Value index = KILN_TRY(toScalarIndex(context, operand));
  mlir::Value typed = operand.value.typed();
  return isU64(typed) && ir::constantOf(typed).value_or(-1) < 0 ? typed : index;
}

/// A bound plus 2^63, which is never negative and takes 65 bits.
struct Biased {
  mlir::Value top;  ///< A `bool`: bit 64.
  mlir::Value rest; ///< A `u64`.
};

/// The magnitude of a step, as a `u64`.
mlir::Value lengthOf(TileBuilder &builder, mlir::Value step, mlir::Value rises) {
  if (isU64(step))
    return step;
  mlir::Value lessOne = builder.unary(UnaryKind::Not, builder.binary(BinaryKind::Min, step, -1));
  mlir::Value backwards = builder.add(builder.cast(lessOne, DType::U64), 1);
  return builder.select(rises, builder.cast(step, DType::U64), backwards);
}

/// How many whole strides fit in the sum of `parts`, which may pass 64 bits. All are `u64`.
mlir::Value stridesIn(TileBuilder &builder, std::array<mlir::Value, 2> parts, mlir::Value stride) {
  auto whole = [&](mlir::Value part) {
    return builder.binary(BinaryKind::Min, builder.binary(BinaryKind::FloorDiv, part, stride),
                          kMaxTrips);
  };
  mlir::Value count = whole(parts[0]);
  if (ir::constantOf(parts[1]) == 0)
    return count;
  count = builder.add(count, whole(parts[1]));
  mlir::Value missing = builder.sub(stride, builder.binary(BinaryKind::Mod, parts[0], stride));
  mlir::Value restsMakeOne =
      builder.compare(Predicate::Le, missing, builder.binary(BinaryKind::Mod, parts[1], stride));
  return builder.add(count, builder.cast(restsMakeOne, DType::U64));
}

/// For a step of either sign. For a step of 0 there are no trips.
mlir::Value tripCount(TileBuilder &builder, mlir::Value start, mlir::Value stop, mlir::Value step) {
  mlir::Value never = builder.constant(DType::Bool, 0), zero = builder.constant(DType::U64, 0);
  mlir::Value rises = builder.compare(Predicate::Gt, step, 0);
  auto biased = [&](mlir::Value bound) {
    return Biased{isU64(bound) ? builder.compare(Predicate::Gt, bound, INT64_MAX) : never,
                  builder.binary(BinaryKind::Xor, builder.cast(bound, DType::U64), INT64_MIN)};
  };
  auto ifRising = [&](const Biased &yes, const Biased &no) {
    return Biased{builder.select(rises, yes.top, no.top), builder.select(rises, yes.rest, no.rest)};
  };
  const Biased first = biased(start), end = biased(stop);
  const Biased low = ifRising(first, end), high = ifRising(end, first);

  mlir::Value crosses = builder.compare(Predicate::Lt, low.top, high.top);
  mlir::Value isBelow =
      builder.select(builder.compare(Predicate::Eq, low.top, high.top),
                     builder.compare(Predicate::Lt, low.rest, high.rest), crosses);
  mlir::Value runs = builder.bitAnd(isBelow, builder.compare(Predicate::Ne, step, 0));

  // The trips after the first cover at most `high - low - 1`. Across 2^64 that is in two parts.
  mlir::Value distance =
      builder.sub(builder.binary(BinaryKind::Max, high.rest, low.rest), low.rest);
  mlir::Value within = builder.sub(builder.binary(BinaryKind::Max, distance, 1), 1);
  const std::array parts = {builder.select(crosses, high.rest, within),
                            builder.select(crosses, builder.unary(UnaryKind::Not, low.rest), zero)};
  mlir::Value later = stridesIn(builder, parts, lengthOf(builder, step, rises));
  return builder.cast(builder.select(runs, builder.add(later, 1), zero), DType::I64);
}

} // namespace

llvm::Expected<Range> Range::emit(Context &context, const Operand &start, const Operand &stop,
                                  const Operand &step) {
  const bool hasU64 =
      isU64(start.value.typed()) || isU64(stop.value.typed()) || isU64(step.value.typed());
  mlir::Value from = KILN_TRY(toBound(context, start, hasU64));
  mlir::Value to = KILN_TRY(toBound(context, stop, hasU64));
  mlir::Value by = KILN_TRY(toBound(context, step, hasU64));

  Range range;
  if (!isU64(from) && !isU64(to) && ir::constantOf(by) > 0) {
    range.loop = {from, to, by};
    return range;
  }
  TileBuilder &builder = *context.builder;
  range.loop = {builder.constant(DType::I64, 0), tripCount(builder, from, to, by),
                builder.constant(DType::I64, 1)};
  range.first = builder.cast(from, DType::I64);
  range.step = builder.cast(by, DType::I64);
  return range;
}

Range Range::counted(TileBuilder &builder) const {
  if (first)
    return *this;
  mlir::Value trips;
  if (ir::constantOf(loop.start) >=
      0) { // The usual case cannot overflow, and analyses can read it.
    mlir::Value span =
        builder.sub(builder.binary(BinaryKind::Max, loop.stop, loop.start), loop.start);
    trips = builder.add(builder.binary(BinaryKind::FloorDiv, builder.sub(span, 1), loop.step), 1);
  } else {
    trips = tripCount(builder, loop.start, loop.stop, loop.step);
  }
  Range range;
  range.loop = {builder.constant(DType::I64, 0), trips, builder.constant(DType::I64, 1)};
  range.first = loop.start;
  range.step = loop.step;
  return range;
}

mlir::Value Range::variableAt(TileBuilder &builder, mlir::Value counter) const {
  return first ? builder.add(first, builder.mul(counter, step)) : counter;
}

} // namespace kiln::frontend
