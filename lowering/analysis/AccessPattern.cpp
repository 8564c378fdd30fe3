#include "lowering/analysis/AccessPattern.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Shifting in registers pays when it replaces this many direct instructions with one or two.
constexpr unsigned kMinWidening = 4;
/// A window is shifted word by word, so it has two words at least.
constexpr unsigned kMinWindowBytes = 8;
/// The ends of a chain are written by the element, so it has eight lanes at least.
constexpr unsigned kMinChainBits = 3;

uint64_t stepLength(const IndexFacts &address, IndexBits bit) {
  if (!(address.regular & bit))
    return UINT64_MAX;
  return llvm::AbsoluteValue(address.stepOf(bit));
}

/// The longest runs in registers that `suit`, each moved by one instruction.
AccessPlan longestRuns(const AccessPattern &pattern, const Layout &layout,
                       function_ref<bool(const AccessPlan &)> suit) {
  AccessPlan plan;
  for (plan.runBytes = pattern.elementBytes; plan.runBytes < kMaxAccessBytes && !pattern.isAtomic;
       plan.runBytes *= 2) {
    const IndexBits bit = pattern.bitWithStep(plan.runBytes, layout.inRegisters());
    if (!bit)
      break;
    plan.run.push_back(bit);
  }
  for (;; plan.run.pop_back(), plan.runBytes /= 2) {
    plan.chunkBytes = plan.runBytes;
    plan.alignment = 1U << std::min(pattern.address.trailingZeros(plan.run.reach()),
                                    llvm::Log2_32(plan.runBytes));
    if (plan.run.empty() || suit(plan))
      return plan;
  }
}

bool isAligned(const AccessPlan &plan) { return plan.alignment == plan.runBytes; }

/// Empty if too few lanes have adjacent runs.
Run chainOf(const AccessPattern &pattern, const Layout &layout, unsigned runBytes) {
  Run chain;
  const auto extend = [&](IndexBits among) {
    const IndexBits bit = pattern.bitWithStep(runBytes << chain.size(), among);
    if (bit)
      chain.push_back(bit);
    return static_cast<bool>(bit);
  };
  while (chain.size() < kLaneBits && extend(layout.threads[chain.size()])) {
  }
  if (chain.size() < kMinChainBits)
    return {};
  while (extend(layout.inRegisters())) {
  }
  return chain;
}

} // namespace

bool startsAligned(ViewOp view, const IndexAnalysis &analysis) {
  return analysis[view.getAddress()].baseZeros >= llvm::Log2_32(kMaxAccessBytes);
}

AccessPattern::AccessPattern(AccessOpInterface access, const IndexAnalysis &analysis)
    : elementBytes(byteSize(dtypeOf(access.getData().getType()))),
      uniformMask(access.getMask() ? analysis[access.getMask()].uniformBits() : IndexBits::any()),
      isLoad(isa<LoadOp>(access)), isAtomic(isa<AtomicOp>(access)) {
  const unsigned bits = indexBits(access.getData().getType());
  const IndexFacts size = IndexFacts::constant(DType::I64, elementBytes);
  ViewOp view = access.getView();
  address = analysis[view.getAddress()].splat(bits);
  address.baseZeros = std::max(address.baseZeros, size.baseZeros);
  for (auto [index, stride] : llvm::zip(access.getIndices(), view.getStrides())) {
    const IndexFacts bytes = binaryFacts(BinaryKind::Mul, analysis[stride], size).splat(bits);
    address =
        binaryFacts(BinaryKind::Add, address, binaryFacts(BinaryKind::Mul, analysis[index], bytes));
  }
}

BitOrder AccessPattern::bitsByStep() const {
  BitOrder order = address.allBits().each();
  // Subtracting 1 puts a step of 0, along which there is nothing to coalesce, last.
  std::ranges::sort(order, {},
                    [&](IndexBits bit) { return std::pair(stepLength(address, bit) - 1, bit); });
  return order;
}

IndexBits AccessPattern::bitWithStep(unsigned bytes, IndexBits among) const {
  for (IndexBits bit : (address.regular & among).each())
    if (address.stepOf(bit) == bytes)
      return bit;
  return {};
}

AccessPlan AccessPattern::directPlan(const Layout &layout) const {
  return longestRuns(*this, layout, [&](const AccessPlan &plan) {
    return isAligned(plan) && !(plan.run.reach() & ~uniformMask);
  });
}

AccessPlan AccessPattern::plan(const Layout &layout) const {
  AccessPlan direct = directPlan(layout);
  AccessPlan plan = longestRuns(*this, layout, [&](const AccessPlan &wide) {
    return isLoad || isAligned(wide) || !chainOf(*this, layout, wide.runBytes).empty();
  });
  if (plan.runBytes < kMinWidening * direct.runBytes || plan.runBytes < kMinWindowBytes)
    return direct;
  plan.method = AccessPlan::Method::Window;
  if (isAligned(plan))
    return plan;
  // Three chunks of half a run take fewer registers than two whole ones, and fewer steps to shift.
  if (isLoad)
    plan.chunkBytes /= 2;
  else
    plan.chain = chainOf(*this, layout, plan.runBytes);
  return plan;
}

unsigned AccessPattern::sectorsPerInstruction(const Layout &layout) const {
  unsigned sectors = 1;
  for (IndexBits bit : layout.inLanes().each())
    sectors *= stepLength(address, bit) < kSectorBytes ? 1 : 2;
  return sectors;
}

} // namespace kiln::lowering
