#include "lowering/analysis/Narrowness.h"

#include "lowering/analysis/AccessPattern.h"
#include "lowering/analysis/Provenance.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

using Cause = Narrowness::Cause;

/// The widest aligned run under one mask, for a thread that held the whole tile.
AccessPlan bestDirectPlan(const AccessPattern &pattern) {
  Layout whole;
  whole.registers.append(pattern.address.allBits().each());
  return pattern.directPlan(whole);
}

/// Why the elements after those of `run` are not known to follow them in memory.
Narrowness whyNotAdjacent(AccessOpInterface access, const IndexAnalysis &analysis, const Run &run) {
  const auto bitsLeft = [&](Value index) {
    return analysis[index].allBits() & ~analysis[index].uniformBits() & ~run.reach();
  };
  const int64_t length = int64_t{1} << run.size();
  if (llvm::none_of(access.getIndices(), [&](Value index) { return bool(bitsLeft(index)); }))
    return {.cause = Cause::ShortTile, .number = length};

  std::optional<unsigned> unit;
  for (auto [axis, stride] : llvm::enumerate(access.getView().getStrides()))
    if (analysis[stride].asConstant() == 1 && (!unit || bitsLeft(access.getIndices()[axis])))
      unit = axis;
  if (!unit)
    return {Cause::NoUnitStride, static_cast<unsigned>(access.getIndices().size() - 1)};

  const Value index = access.getIndices()[*unit];
  const IndexFacts &facts = analysis[index];
  const IndexBits left = bitsLeft(index);
  if (!left)
    return {Cause::AcrossRows, *unit, length};
  if (left & ~facts.regular) {
    const bool isLoaded = isComputedFrom(
        index, [](Value value) { return value.getDefiningOp<LoadOp>() && isTile(value); });
    return {isLoaded ? Cause::Gather : Cause::Irregular, *unit};
  }
  const IndexBits nearest = std::ranges::min(
      left.each(), {}, [&](IndexBits bit) { return llvm::AbsoluteValue(facts.stepOf(bit)); });
  // If this index does go on, then another moves with it, as on a diagonal.
  if (facts.stepOf(nearest) == length)
    return {Cause::AcrossRows, *unit, length};
  return {Cause::Step, *unit, facts.stepOf(nearest)};
}

/// Which term of the address puts runs along `bits` out of line.
Narrowness whyNotAligned(AccessOpInterface access, const IndexAnalysis &analysis, IndexBits bits) {
  Narrowness found{Cause::Address};
  // From the last axis, since an odd stride there makes those before it odd or untested.
  for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(access.getIndices().size()))) {
    const IndexFacts &index = analysis[access.getIndices()[axis]];
    const IndexFacts &stride = analysis[access.getView().getStrides()[axis]];
    const IndexFacts term = binaryFacts(BinaryKind::Mul, index, stride.splat(index.bits));
    if (term.trailingZeros(bits) >= bits.count())
      continue;
    const std::optional<int64_t> known = stride.asConstant();
    if (!known)
      return {Cause::UnknownStride, axis};
    if (found.cause == Cause::Address)
      found = {known == 1 ? Cause::Offset : Cause::OddStride, axis, *known};
  }
  return found;
}

/// Which part of the mask may change along `bits`.
Narrowness whyNotOneMask(AccessOpInterface access, const IndexAnalysis &analysis, IndexBits bits) {
  for (const Conjunct &conjunct : conjunctsOf(access.getMask())) {
    auto compare = conjunct.condition.getDefiningOp<CompareOp>();
    if (!compare || !(bits & ~conjunct.stretched(analysis[conjunct.condition]).uniformBits()))
      continue;
    for (auto [axis, index, extent] :
         llvm::enumerate(access.getIndices(), access.getView().getShape()))
      if (uniformScalarOf(compare.getRhs()) == extent && bits & ~analysis[index].uniformBits())
        return {Cause::Extent, static_cast<unsigned>(axis)};
  }
  return {Cause::Mask};
}

} // namespace

Narrowness findMemoryLimit(AccessOpInterface access, const IndexAnalysis &analysis) {
  if (isa<AtomicOp>(access))
    return {Cause::Atomic};
  if (const auto named = dyn_cast<NameLoc>(access.getLoc()); named && named.getName() == kHaloName)
    return {Cause::Halo};
  if (!isTile(access.getData()))
    return {Cause::Scalar};
  const AccessPattern pattern(access, analysis);
  const AccessPlan best = bestDirectPlan(pattern);
  if (best.runBytes == kMaxAccessBytes)
    return {};

  const IndexBits next = pattern.bitWithStep(best.runBytes);
  if (!next)
    return whyNotAdjacent(access, analysis, best.run);
  const IndexBits longer = best.run.reach() | next;
  if (pattern.address.trailingZeros(longer) <= llvm::Log2_32(best.runBytes))
    return whyNotAligned(access, analysis, longer);
  return whyNotOneMask(access, analysis, longer);
}

} // namespace kiln::lowering
