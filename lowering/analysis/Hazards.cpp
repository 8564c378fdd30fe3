#include "lowering/analysis/Hazards.h"

#include "lowering/analysis/AccessPattern.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Whether `value` is the same in every iteration of `loop`, if there is one.
bool isInvariant(Value value, Operation *loop) {
  return !loop || !loop->isAncestor(value.getParentBlock()->getParentOp());
}

} // namespace

HazardAnalysis::HazardAnalysis(KernelOp kernel) : kernel(kernel), warpBits(kernel.getWarpBits()) {}

const IndexAnalysis &HazardAnalysis::indexAnalysis() const {
  return analysis ? *analysis : analysis.emplace(kernel);
}

bool mayAlias(ViewOp a, ViewOp b) {
  // A tensor may have a flat view beside its own.
  return a.getName() == b.getName() ||
         (a.getInplace() && llvm::is_contained(*a.getInplace(), b.getNameAttr()));
}

bool isInvariantLoad(Operation *op) {
  return isa<LoadOp>(op) && cast<AccessOpInterface>(op).getView().isInvariant();
}

bool HazardAnalysis::mayMeet(TensorEffect first, TensorEffect second, Operation *loop) const {
  if (!mayAlias(first.view, second.view) || (!first.writes && !second.writes))
    return false;
  if (auto a = dyn_cast<AtomicOp>(first.op), b = dyn_cast<AtomicOp>(second.op);
      a && b && a.getKind() == b.getKind())
    return false;
  auto a = dyn_cast<AccessOpInterface>(first.op), b = dyn_cast<AccessOpInterface>(second.op);
  if (!a || !b || a.getTensor().getType() != b.getTensor().getType())
    return true;
  // Views that alias are the very same view, so elements differ where any index does.
  for (auto [i, j] : llvm::zip(a.getIndices(), b.getIndices()))
    if (areDisjoint(i, j, loop))
      return false;
  return true;
}

bool HazardAnalysis::conflict(TensorEffect first, TensorEffect second, Operation *loop) const {
  if (!mayMeet(first, second, loop))
    return false;
  auto a = dyn_cast<AccessOpInterface>(first.op), b = dyn_cast<AccessOpInterface>(second.op);
  return !a || !b || a.getTensor().getType() != b.getTensor().getType() ||
         !keepsThreads(a, b, loop);
}

bool HazardAnalysis::areDisjoint(Value first, Value second, Operation *loop) const {
  const IndexFacts &a = factsOf(first), &b = factsOf(second);
  if (a.range.max < b.range.min || b.range.max < a.range.min)
    return true;
  if (!a.origin || !b.origin || !a.offsets() || !b.offsets())
    return false;
  if (takeTurns(a, b, loop))
    return true;
  const std::optional<int64_t> distance = a.origin->distanceFrom(*b.origin);
  if (!distance || !llvm::isInt<48>(*distance))
    return false;
  // What an element of `first` minus one of `second` can be, when their symbols are equal.
  const Interval gap = *a.offsets()->minus(*b.offsets())->plus({*distance, *distance});

  auto forLoop = dyn_cast_if_present<scf::ForOp>(loop);
  int64_t advance = 0;
  for (auto [symbol, coefficient] : a.origin->terms) {
    if (isInvariant(symbol, loop))
      continue;
    if (!forLoop || symbol != forLoop.getInductionVar() || !llvm::isInt<32>(coefficient))
      return false;
    const IndexFacts &step = factsOf(forLoop.getStep());
    const bool isUnit = std::abs(coefficient) == 1;
    if (a.isExact() || (isUnit && factsOf(symbol).isExact()))
      advance = std::abs(coefficient) * std::clamp<int64_t>(step.range.min, 1, INT32_MAX);
    else if (isUnit) // Counters nearly 2^64 apart are close once they wrap, but stay as aligned.
      advance = int64_t{1} << std::min(step.baseZeros, 30U);
    else
      return false;
  }
  return advance ? gap.min > -advance && gap.max < advance : gap.min > 0 || gap.max < 0;
}

/// Whether two affine indices keep to different parts of some period, as `32 * i + j` and
/// `32 * i + 16 + j` do for `j` below 16. This is the GCD test. Their difference is a sum of moves:
/// the long ones are all multiples of the period, and the short ones must not add up to one.
bool HazardAnalysis::takeTurns(const IndexFacts &a, const IndexFacts &b, Operation *loop) const {
  if (!llvm::isInt<48>(a.origin->constant) || !llvm::isInt<48>(b.origin->constant))
    return false;
  // A symbol that does not cancel may wrap the sum, so only a power of two still divides its term.
  int64_t period = 0;
  for (const LinearForm *form : {&*a.origin, &*b.origin})
    for (auto [symbol, coefficient] : form->terms) {
      if (isInvariant(symbol, loop) &&
          a.origin->coefficientOf(symbol) == b.origin->coefficientOf(symbol))
        continue;
      const unsigned zeros =
          llvm::countr_zero(static_cast<uint64_t>(coefficient)) + factsOf(symbol).baseZeros;
      period = std::gcd(period, int64_t{1} << std::min(zeros, 48U));
    }

  const int64_t distance = a.origin->constant - b.origin->constant;
  Interval rest = *a.offsets()->minus(*b.offsets())->plus({distance, distance});
  const auto missesMultiples = [&] {
    return period != 0 && llvm::divideFloorSigned(rest.max, period) * period < rest.min;
  };
  SmallVector<int64_t> moves(a.steps.begin(), a.steps.end());
  for (int64_t step : b.steps)
    moves.push_back(-step);
  std::ranges::sort(moves, std::greater(), [](int64_t move) { return std::abs(move); });
  for (int64_t move : moves) {
    if (missesMultiples())
      return true;
    period = std::gcd(period, move);
    (move < 0 ? rest.min : rest.max) -= move;
  }
  return missesMultiples();
}

bool HazardAnalysis::areEqual(Value first, Value second, Operation *loop) const {
  const IndexFacts &a = factsOf(first), &b = factsOf(second);
  return a.origin && b.origin && a.steps == b.steps && a.origin->distanceFrom(*b.origin) == 0 &&
         llvm::all_of(llvm::make_first_range(a.origin->terms),
                      [&](Value symbol) { return isInvariant(symbol, loop); });
}

/// Whether no two elements of an affine access have the same indices. That is so if every bit moves
/// some index, each by more than all the shorter moves on that axis together.
bool HazardAnalysis::isOneToOne(AccessOpInterface access) const {
  IndexBits moving;
  for (Value index : access.getIndices()) {
    const IndexFacts &facts = factsOf(index);
    if (!facts.offsets())
      return false;
    auto lengths = llvm::map_to_vector(facts.steps, [](int64_t step) { return std::abs(step); });
    llvm::sort(lengths);
    int64_t reach = 0;
    for (int64_t length : lengths) {
      if (length != 0 && length <= reach)
        return false;
      reach += length;
    }
    moving |= facts.regular & ~facts.uniformBits();
  }
  return moving == IndexBits::first(indexBits(access.getData().getType()));
}

/// Whether each element that both accesses touch is touched by one thread alone.
bool HazardAnalysis::keepsThreads(AccessOpInterface first, AccessOpInterface second,
                                  Operation *loop) const {
  const Layout layout = Layout::of(first.getData().getType(), warpBits);
  if (layout != Layout::of(second.getData().getType(), warpBits))
    return false;
  // Every copy of an element loads it, but one alone writes it. For a scalar, that is thread 0.
  if (layout.copies() && (isa<LoadOp>(first) || isa<LoadOp>(second)))
    return false;
  if (!layout.threads.reach())
    return true;
  const auto writesForNeighbours = [&](AccessOpInterface access) {
    return !AccessPattern(access, indexAnalysis()).plan(layout).chain.empty();
  };
  return !writesForNeighbours(first) && !writesForNeighbours(second) && isOneToOne(first) &&
         llvm::all_of_zip(first.getIndices(), second.getIndices(),
                          [&](Value i, Value j) { return areEqual(i, j, loop); });
}

} // namespace kiln::lowering
