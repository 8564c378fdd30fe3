#include "lowering/analysis/IndexFacts.h"

#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Longer sums are forgotten, which keeps the analysis linear in the size of the program.
constexpr size_t kMaxTerms = 8;

int64_t wrappingAdd(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }
int64_t wrappingMul(uint64_t a, uint64_t b) { return static_cast<int64_t>(a * b); }
unsigned zerosOf(uint64_t value) { return llvm::countr_zero(value); }

/// `a + scale * b`.
std::optional<LinearForm> combine(const std::optional<LinearForm> &a,
                                  const std::optional<LinearForm> &b, int64_t scale) {
  if (!a || !b)
    return std::nullopt;
  LinearForm sum = *a;
  sum.constant = wrappingAdd(sum.constant, wrappingMul(b->constant, scale));
  for (auto [symbol, coefficient] : b->terms) {
    auto *term = std::ranges::find(sum.terms, symbol, &LinearForm::Term::first);
    if (term == sum.terms.end())
      term = &sum.terms.emplace_back(symbol, 0);
    term->second = wrappingAdd(term->second, wrappingMul(coefficient, scale));
  }
  llvm::erase_if(sum.terms, [](const LinearForm::Term &term) { return term.second == 0; });
  return sum.terms.size() <= kMaxTerms ? std::optional(sum) : std::nullopt;
}

/// The range of a result that is mathematically in `exact`, after wrapping to `dtype`.
Interval wrapped(std::optional<Interval> exact, DType dtype) {
  const Interval limits = Interval::of(dtype);
  const int64_t lowest = isUnsigned(dtype) ? 0 : limits.min;
  return exact && exact->min >= lowest && exact->max <= limits.max ? *exact : limits;
}

/// The facts that hold of any elementwise function of two values.
IndexFacts opaque(DType dtype, const IndexFacts &a, const IndexFacts &b) {
  IndexFacts facts = IndexFacts::unknown(dtype, a.bits);
  facts.regular = a.uniformBits() & b.uniformBits();
  return facts;
}

/// `a + scale * b`, without its range.
IndexFacts scaledSum(const IndexFacts &a, const IndexFacts &b, int64_t scale) {
  IndexFacts sum = a.keeping(b.regular);
  const IndexFacts addend = b.keeping(a.regular);
  for (IndexBits bit : sum.regular.each())
    sum.stepOf(bit) = llvm::SignExtend64(
        wrappingAdd(sum.stepOf(bit), wrappingMul(addend.stepOf(bit), scale)), bitWidth(a.dtype));
  sum.baseZeros = std::min(sum.baseZeros, addend.baseZeros + zerosOf(scale));
  sum.origin = combine(a.origin, b.origin, scale);
  return sum;
}

IndexFacts product(const IndexFacts &a, const IndexFacts &b) {
  if (a.asConstant() && !b.asConstant())
    return product(b, a);
  IndexFacts facts = opaque(a.dtype, a, b);
  if (const std::optional<int64_t> scale = b.asConstant())
    facts = scaledSum(IndexFacts::constant(a.dtype, 0).splat(a.bits), a, *scale);
  else
    facts.baseZeros = std::min(IndexFacts::kAllZeros, a.trailingZeros() + b.trailingZeros());
  facts.range = wrapped(a.range.times(b.range), a.dtype);
  return facts;
}

/// Each element is a multiple of 2^`zeros` plus a remainder below that, which the index bits of
/// `low` alone decide. Moving along those bits crosses no multiple, so it never carries or wraps.
struct CarryFreeSplit {
  unsigned zeros = 0;
  IndexBits low = {};
};

CarryFreeSplit splitWithoutCarry(const IndexFacts &facts, unsigned maxZeros) {
  for (unsigned zeros = std::min({maxZeros, facts.baseZeros, 58U}); zeros > 0; --zeros) {
    const uint64_t limit = uint64_t{1} << zeros;
    uint64_t remainder = 0;
    IndexBits low;
    for (IndexBits bit : facts.regular.each()) {
      const auto step = static_cast<uint64_t>(facts.stepOf(bit));
      if (step % limit != 0) {
        remainder += std::min(step, limit);
        low |= bit;
      }
    }
    if (remainder < limit)
      return {zeros, low};
  }
  return {};
}

IndexFacts quotient(const IndexFacts &a, const IndexFacts &b) {
  IndexFacts facts = opaque(a.dtype, a, b);
  if (b.range.min < 0 || !b.isOrdered())
    return facts;
  const CarryFreeSplit split = splitWithoutCarry(a, b.trailingZeros());
  facts.regular |= split.low & b.uniformBits();
  if (!a.isOrdered())
    return facts;
  const int64_t divisor = b.asConstant().value_or(0);
  if (divisor == 0) {
    facts.range = {std::min<int64_t>(a.range.min, 0), std::max<int64_t>(a.range.max, 0)};
    return facts;
  }
  facts.range = {llvm::divideFloorSigned(a.range.min, divisor),
                 llvm::divideFloorSigned(a.range.max, divisor)};
  if (divisor == int64_t{1} << split.zeros && (a.isExact() || a.bits == 0)) {
    facts.regular = a.regular;
    facts.baseZeros = a.baseZeros - split.zeros;
    for (IndexBits bit : (a.regular & ~split.low).each())
      facts.stepOf(bit) = a.stepOf(bit) / divisor;
    if (a.origin && a.origin->terms.empty()) {
      facts.origin = a.origin;
      facts.origin->constant /= divisor;
    }
  }
  return facts;
}

IndexFacts remainder(const IndexFacts &a, const IndexFacts &b) {
  IndexFacts facts = opaque(a.dtype, a, b);
  if (b.range.min < 0 || !b.isOrdered())
    return facts;
  facts.range = {0, std::max<int64_t>(b.range.max - 1, 0)};
  facts.baseZeros = std::min(a.trailingZeros(), b.trailingZeros());
  if (b.range.min > 0) {
    const CarryFreeSplit split = splitWithoutCarry(a, b.trailingZeros());
    // A divisor's range may show it to be constant where its steps do not.
    const IndexBits sameDivisor = b.asConstant() ? b.allBits() : b.uniformBits();
    const IndexFacts low = a.keeping((split.low | a.uniformBits()) & sameDivisor);
    facts.regular = low.regular;
    facts.steps = low.steps;
    facts.baseZeros = std::min(low.baseZeros, b.trailingZeros());
    if (b.asConstant() == int64_t{1} << split.zeros) {
      facts.regular = a.allBits();
      facts.baseZeros = IndexFacts::kAllZeros;
      facts.range = facts.offsets().value_or(facts.range);
      if (a.dtype == DType::I64)
        facts.origin = LinearForm();
    }
  }
  return facts;
}

IndexFacts bitwise(BinaryKind kind, const IndexFacts &a, const IndexFacts &b) {
  IndexFacts facts = opaque(a.dtype, a, b);
  const unsigned aZeros = a.trailingZeros(), bZeros = b.trailingZeros();
  if (kind != BinaryKind::And) {
    facts.baseZeros = std::min(aZeros, bZeros);
    return facts;
  }
  facts.baseZeros = std::max(aZeros, bZeros);
  for (const IndexFacts *side : {&a, &b}) {
    const int64_t mask = side->asConstant().value_or(-1);
    if (mask > 0 && mask < Interval::of(a.dtype).max && llvm::isMask_64(mask))
      return remainder(side == &a ? b : a, IndexFacts::constant(a.dtype, mask + 1).splat(a.bits));
    if (side->range.min >= 0)
      facts.range = {0, std::min(facts.range.max, side->range.max)};
  }
  return facts;
}

IndexFacts extremum(BinaryKind kind, const IndexFacts &a, const IndexFacts &b) {
  IndexFacts facts = opaque(a.dtype, a, b);
  facts.baseZeros = std::min(a.trailingZeros(), b.trailingZeros());
  const auto pick = [&](int64_t x, int64_t y) {
    return (x < y) == (kind == BinaryKind::Min) ? x : y;
  };
  if (a.isOrdered() && b.isOrdered())
    facts.range = {pick(a.range.min, b.range.min), pick(a.range.max, b.range.max)};
  return facts;
}

IndexFacts shift(BinaryKind kind, const IndexFacts &a, const IndexFacts &b) {
  const int64_t count = b.asConstant().value_or(-1);
  if (count < 0 || count >= bitWidth(a.dtype) - 1)
    return opaque(a.dtype, a, b);
  const IndexFacts power = IndexFacts::constant(a.dtype, int64_t{1} << count).splat(a.bits);
  return kind == BinaryKind::Shl ? product(a, power) : quotient(a, power);
}

} // namespace

Interval Interval::of(DType dtype) {
  const unsigned width = bitWidth(dtype);
  if (width == 64 || isFloat(dtype))
    return {};
  if (isSigned(dtype))
    return {llvm::minIntN(width), llvm::maxIntN(width)};
  return {0, static_cast<int64_t>(llvm::maxUIntN(width))};
}

std::optional<Interval> Interval::plus(Interval other) const {
  const auto low = llvm::checkedAdd(min, other.min), high = llvm::checkedAdd(max, other.max);
  return low && high ? std::optional(Interval{*low, *high}) : std::nullopt;
}

std::optional<Interval> Interval::minus(Interval other) const {
  const auto low = llvm::checkedSub(min, other.max), high = llvm::checkedSub(max, other.min);
  return low && high ? std::optional(Interval{*low, *high}) : std::nullopt;
}

std::optional<Interval> Interval::times(Interval other) const {
  Interval result{INT64_MAX, INT64_MIN};
  for (int64_t a : {min, max})
    for (int64_t b : {other.min, other.max}) {
      int64_t corner = 0;
      if (llvm::MulOverflow(a, b, corner))
        return std::nullopt;
      result = {std::min(result.min, corner), std::max(result.max, corner)};
    }
  return result;
}

int64_t LinearForm::coefficientOf(Value symbol) const {
  const auto *term = std::ranges::find(terms, symbol, &Term::first);
  return term == terms.end() ? 0 : term->second;
}

std::optional<int64_t> LinearForm::distanceFrom(const LinearForm &other) const {
  const std::optional<LinearForm> difference = combine(*this, other, -1);
  if (!difference || !difference->terms.empty())
    return std::nullopt;
  return difference->constant;
}

IndexFacts IndexFacts::unknown(DType dtype, unsigned bits) {
  IndexFacts facts;
  facts.dtype = dtype;
  facts.bits = bits;
  facts.range = Interval::of(dtype);
  return facts;
}

IndexFacts IndexFacts::constant(DType dtype, int64_t value) {
  IndexFacts facts = unknown(dtype, 0);
  facts.baseZeros = zerosOf(value);
  facts.range = wrapped(Interval{value, value}, dtype);
  if (dtype == DType::I64)
    facts.origin = LinearForm{{}, value};
  return facts;
}

IndexFacts IndexFacts::iota(DType dtype, unsigned bits) {
  IndexFacts facts = constant(dtype, 0).splat(bits);
  for (IndexBits bit : facts.regular.each())
    facts.stepOf(bit) = llvm::SignExtend64(bit.value(), bitWidth(dtype));
  facts.range = wrapped(Interval{0, facts.allBits().value()}, dtype);
  return facts;
}

IndexBits IndexFacts::uniformBits() const {
  IndexBits uniform = regular;
  for (unsigned position = 0; position < bits; ++position)
    if (steps[position] != 0)
      uniform &= ~IndexBits::at(position);
  return uniform;
}

std::optional<int64_t> IndexFacts::asConstant() const {
  return range.min == range.max ? std::optional(range.min) : std::nullopt;
}

bool IndexFacts::isExact() const {
  const uint64_t spread = static_cast<uint64_t>(range.max) - static_cast<uint64_t>(range.min);
  return spread < uint64_t{1} << (bitWidth(dtype) - 1);
}

unsigned IndexFacts::trailingZeros(IndexBits clearBits) const {
  return keeping(clearBits).baseZeros;
}

int64_t IndexFacts::offsetAt(IndexBits index) const {
  int64_t offset = 0;
  for (IndexBits bit : (index & regular).each())
    offset = wrappingAdd(offset, stepOf(bit));
  return offset;
}

std::optional<Interval> IndexFacts::offsets() const {
  constexpr int64_t kMaxStep = int64_t{1} << 40;
  Interval offsets{0, 0};
  for (int64_t step : steps) {
    if (step > kMaxStep || step < -kMaxStep)
      return std::nullopt;
    (step < 0 ? offsets.min : offsets.max) += step;
  }
  return offsets;
}

IndexFacts IndexFacts::keeping(IndexBits kept) const {
  IndexFacts facts = *this;
  for (IndexBits bit : (regular & ~kept).each())
    facts.baseZeros = std::min(facts.baseZeros, zerosOf(std::exchange(facts.stepOf(bit), 0)));
  facts.regular &= kept;
  if (!facts.isAffine())
    facts.origin.reset();
  return facts;
}

IndexFacts IndexFacts::splat(unsigned tileBits) const {
  IndexFacts facts = *this;
  facts.bits = tileBits;
  facts.regular = facts.allBits();
  return facts;
}

IndexFacts IndexFacts::rearranged(const Rearrangement &rearrangement) const {
  const int64_t start = offsetAt(rearrangement.offset);
  IndexFacts facts = splat(rearrangement.map.size());
  facts.steps = {};
  for (auto [step, source] : llvm::zip(facts.steps, rearrangement.map))
    step = offsetAt(source);
  facts.regular &= ~rearrangement.map.preimage(~regular);
  facts.baseZeros = std::min(baseZeros, zerosOf(start));
  facts.origin = combine(origin, LinearForm{{}, start}, 1);
  return facts;
}

IndexFacts IndexFacts::castTo(DType target) const {
  if (!isInteger(dtype) || !isInteger(target)) {
    IndexFacts facts = opaque(target, *this, *this);
    if (dtype == DType::Bool && isInteger(target))
      facts.range = {0, 1};
    return facts;
  }
  // Widening shows where the narrow value wrapped, so a step survives only if that cannot happen.
  const bool widens = bitWidth(target) > bitWidth(dtype);
  IndexFacts facts =
      widens && !isExact()
          ? keeping(uniformBits() | splitWithoutCarry(*this, bitWidth(dtype) - 1).low)
          : *this;
  facts.dtype = target;
  for (int64_t &step : facts.steps)
    step = llvm::SignExtend64(step, bitWidth(target));
  facts.range = wrapped(range, target);
  facts.origin.reset();
  if (target == DType::I64 && facts.isAffine() && facts.baseZeros >= bitWidth(dtype))
    facts.origin = LinearForm();
  return facts;
}

void IndexFacts::print(raw_ostream &os) const {
  os << "steps [";
  llvm::interleaveComma(allBits().each(), os, [&](IndexBits bit) {
    os << (regular & bit ? std::to_string(stepOf(bit)) : "?");
  });
  os << "]";
  if (!isInteger(dtype))
    return;
  if (baseZeros >= bitWidth(dtype))
    os << ", base 0";
  else if (baseZeros > 0)
    os << ", base a multiple of " << (uint64_t{1} << baseZeros);
  if (range != Interval::of(dtype))
    os << ", range [" << range.min << ", " << range.max << "]";
}

IndexFacts binaryFacts(BinaryKind kind, const IndexFacts &lhs, const IndexFacts &rhs) {
  if (!isInteger(lhs.dtype))
    return opaque(lhs.dtype, lhs, rhs);
  switch (kind) {
  case BinaryKind::Add:
  case BinaryKind::Sub: {
    const bool adds = kind == BinaryKind::Add;
    IndexFacts facts = scaledSum(lhs, rhs, adds ? 1 : -1);
    facts.range = wrapped(adds ? lhs.range.plus(rhs.range) : lhs.range.minus(rhs.range), lhs.dtype);
    return facts;
  }
  case BinaryKind::Mul:
    return product(lhs, rhs);
  case BinaryKind::FloorDiv:
    return quotient(lhs, rhs);
  case BinaryKind::Mod:
    return remainder(lhs, rhs);
  case BinaryKind::Shl:
  case BinaryKind::Shr:
    return shift(kind, lhs, rhs);
  case BinaryKind::And:
  case BinaryKind::Or:
  case BinaryKind::Xor:
    return bitwise(kind, lhs, rhs);
  case BinaryKind::Min:
  case BinaryKind::Max:
    return extremum(kind, lhs, rhs);
  default:
    return opaque(lhs.dtype, lhs, rhs);
  }
}

IndexFacts compareFacts(Predicate predicate, const IndexFacts &lhs, const IndexFacts &rhs) {
  if (predicate == Predicate::Gt || predicate == Predicate::Le)
    return compareFacts(Predicate::Lt, rhs, lhs);
  IndexFacts facts = opaque(DType::Bool, lhs, rhs);
  if (!isInteger(lhs.dtype) || predicate == Predicate::Eq || predicate == Predicate::Ne)
    return facts;
  // Elements between two multiples of a power of two are on one side of any third.
  const unsigned zeros = std::min(rhs.trailingZeros(), bitWidth(lhs.dtype) - 1);
  facts.regular |= splitWithoutCarry(lhs, zeros).low & rhs.uniformBits();
  return facts;
}

IndexFacts eitherFacts(const IndexFacts &a, const IndexFacts &b, IndexBits uniformChoice) {
  IndexBits agreeing = a.regular & b.regular & uniformChoice;
  for (IndexBits bit : agreeing.each())
    if (a.stepOf(bit) != b.stepOf(bit))
      agreeing ^= bit;
  IndexFacts facts = a.keeping(agreeing);
  facts.baseZeros = std::min(facts.baseZeros, b.trailingZeros(agreeing));
  facts.range = {std::min(a.range.min, b.range.min), std::max(a.range.max, b.range.max)};
  facts.origin.reset();
  return facts;
}

} // namespace kiln::lowering
