// Comparing and selecting round nothing, so they give the same in 16 bits as in 32. A reduction
// first combines the two halves of each word, and then those results. Each such result becomes a
// `kiln.pair_reduce` of a word. To combine two of them is then to combine their words, and only the
// last word's halves are ever used.

#include "lowering/scalar/Passes.h"

#include "lowering/scalar/Rewriter.h"

#include <array>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The most steps between a word and a use of its halves. Looking no further keeps the pass linear.
constexpr unsigned kStepDepth = 3;

/// A word, and the type of its halves.
struct Pair {
  Value word;
  FloatType half;

  explicit operator bool() const { return static_cast<bool>(word); }
};

/// The pair whose half number `index` is widened to give `value`.
Pair pairHolding(Value value, unsigned index) {
  const Value narrow = sourceOfCast(value);
  auto unpack = narrow ? narrow.getDefiningOp<UnpackOp>() : UnpackOp();
  if (!unpack || unpack.getNumResults() != 2 || unpack.getResult(index) != narrow ||
      !isa<Float16Type, BFloat16Type>(narrow.getType()))
    return {};
  return {unpack.getWord(), cast<FloatType>(narrow.getType())};
}

/// The pair whose halves, combined by `kind` and widened, give `value`.
Pair pairReducedTo(Value value, BinaryKind kind) {
  const Value narrow = sourceOfCast(value);
  auto reduce = narrow ? narrow.getDefiningOp<PairReduceOp>() : PairReduceOp();
  if (!reduce || reduce.getKind() != kind || reduce.getSkipsNan())
    return {};
  return {reduce.getPair(), cast<FloatType>(narrow.getType())};
}

class HalfPairer {
public:
  HalfPairer(KernelOp kernel, const Features &features) : rewriter(kernel), features(features) {}

  void pairExtreme(BinaryOp op) {
    const BinaryKind kind = op.getKind();
    if ((kind != BinaryKind::Min && kind != BinaryKind::Max) || !op.getType().isF32() ||
        singleConstantOf(op.getLhs()))
      return;
    rewriter.moveTo(op);
    const Pair lhs = pairReducedTo(op.getLhs(), kind), rhs = pairReducedTo(op.getRhs(), kind);
    Pair pair;
    if (lhs && lhs.half == rhs.half)
      pair = {PairExtremeOp::create(rewriter, kind, lhs.half, lhs.word, rhs.word), lhs.half};
    for (FloatType half : {rewriter.getBF16Type(), rewriter.getF16Type()})
      if (!pair)
        pair = {wordOf(op.getLhs(), op.getRhs(), half), half};
    if (pair)
      rewriter.replace(op, widenedExtreme(kind, pair));
  }

  /// Only `bf16` has tiny values. Adding 0x7FFF to a magnitude turns 0 into a NaN, which the
  /// maximum passes over, and any other into the negative of the one just below it.
  void pairTinyTest(DivideAllOp op) {
    const OperandRange numerators = op.getNumerators();
    if (op.getNoneTiny() || numerators.size() % 2 != 0)
      return;
    rewriter.moveTo(op);
    const FloatType half = rewriter.getBF16Type();
    Value highest;
    for (size_t i = 0; i < numerators.size(); i += 2) {
      const Value word = wordOf(numerators[i], numerators[i + 1], half);
      if (!word)
        return;
      const Value key = rewriter.add(PairAbsOp::create(rewriter, half, word), 0x7FFF7FFF);
      highest = highest ? PairExtremeOp::create(rewriter, BinaryKind::Max, half, highest, key,
                                                /*skips_nan=*/true)
                        : key;
    }
    const Value key = widenedExtreme(BinaryKind::Max, {highest, half}, /*skipsNan=*/true);
    const Value mayBeTiny =
        rewriter.compare(Predicate::Gt, key, rewriter.single(-DivideAllOp::kTiny));
    op.getNoneTinyMutable().assign(rewriter.unary(UnaryKind::Not, mayBeTiny));
  }

private:
  Value widenedExtreme(BinaryKind kind, Pair pair, bool skipsNan = false) {
    return rewriter.cast(PairReduceOp::create(rewriter, pair.half, kind, pair.word, skipsNan),
                         DType::F32);
  }

  /// Two `f32` values as a pair, if the same exact steps made them from one word's halves.
  Value wordOf(Value low, Value high, FloatType half, unsigned depth = kStepDepth) {
    if (const Pair pair = pairHolding(low, 0))
      return pair.half == half && pairHolding(high, 1).word == pair.word &&
                     pairHolding(high, 1).half == half
                 ? pair.word
                 : Value();
    if (const std::optional<APFloat> constant = singleConstantOf(low)) {
      const std::optional<APFloat> other = singleConstantOf(high);
      return other && constant->bitwiseIsEqual(*other) ? wordOf(*constant, half) : Value();
    }
    if (depth == 0)
      return {};
    UnaryOp lowAbs = definedAs(UnaryKind::Abs, low), highAbs = definedAs(UnaryKind::Abs, high);
    if (lowAbs && highAbs) {
      const Value word = wordOf(lowAbs.getInput(), highAbs.getInput(), half, depth - 1);
      return word ? PairAbsOp::create(rewriter, half, word) : Value();
    }
    auto lowSelect = low.getDefiningOp<SelectOp>(), highSelect = high.getDefiningOp<SelectOp>();
    return lowSelect && highSelect ? wordOf(lowSelect, highSelect, half, depth - 1) : Value();
  }

  Value wordOf(APFloat constant, FloatType half) {
    bool isInexact = false;
    constant.convert(half.getFloatSemantics(), APFloat::rmNearestTiesToEven, &isInexact);
    if (isInexact)
      return {};
    return rewriter.constant(DType::U32, constant.bitcastToAPInt().getZExtValue() * 0x10001);
  }

  Value wordOf(SelectOp low, SelectOp high, FloatType half, unsigned depth) {
    auto lowTest = low.getCondition().getDefiningOp<CompareOp>();
    auto highTest = high.getCondition().getDefiningOp<CompareOp>();
    if (!lowTest || !highTest || lowTest.getPredicate() != highTest.getPredicate() ||
        !lowTest.getLhs().getType().isF32() || !highTest.getLhs().getType().isF32() ||
        !PairCompareOp::existsFor(dtypeOf(half), features))
      return {};
    const auto operandsOf = [](CompareOp test, SelectOp select) {
      return std::array<Value, 4>{test.getLhs(), test.getRhs(), select.getIfTrue(),
                                  select.getIfFalse()};
    };
    std::array<Value, 4> words;
    for (auto [word, ofLow, ofHigh] :
         llvm::zip_equal(words, operandsOf(lowTest, low), operandsOf(highTest, high))) {
      word = wordOf(ofLow, ofHigh, half, depth);
      if (!word)
        return {};
    }
    const auto [lhs, rhs, ifTrue, ifFalse] = words;
    const Value mask = PairCompareOp::create(rewriter, lowTest.getPredicate(), half, lhs, rhs);
    const Value chosen = rewriter.bitAnd(ifTrue, mask);
    return rewriter.bitOr(chosen, rewriter.bitAnd(ifFalse, rewriter.unary(UnaryKind::Not, mask)));
  }

  Rewriter rewriter;
  const Features &features;
};

} // namespace

void pairHalves(KernelOp kernel, const Options &options) {
  HalfPairer pairer(kernel, options.machine.features);
  kernel.walk([&](Operation *op) {
    if (auto binary = dyn_cast<BinaryOp>(op))
      pairer.pairExtreme(binary);
    else if (auto division = dyn_cast<DivideAllOp>(op))
      pairer.pairTinyTest(division);
  });
}

} // namespace kiln::lowering
