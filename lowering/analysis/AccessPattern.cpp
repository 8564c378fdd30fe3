#include "lowering/analysis/AccessPattern.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Shifting in registers pays when it replaces this many direct instructions with one or two.
constexpr unsigned kMinWidening = 4;
/// A window is shifted word by word, so it has two words at least.
constexpr unsigned kMinWindowBytes = 8;

uint64_t stepLength(const IndexFacts &address, IndexBits bit) {
  if (!(address.regular & bit))
    return UINT64_MAX;
  return llvm::AbsoluteValue(address.stepOf(bit));
}

} // namespace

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

AccessPlan AccessPattern::plan(const Layout &layout) const {
  const auto alignmentOf = [&](const AccessPlan &plan) {
    return 1U << std::min(address.trailingZeros(plan.run.reach()), llvm::Log2_32(plan.runBytes));
  };

  AccessPlan plan;
  for (plan.runBytes = elementBytes; plan.runBytes < kMaxAccessBytes && !isAtomic;
       plan.runBytes *= 2) {
    const IndexBits bit = bitWithStep(plan.runBytes, layout.inRegisters());
    if (!bit)
      break;
    plan.run.push_back(bit);
  }
  plan.alignment = alignmentOf(plan);

  AccessPlan direct = plan;
  while (direct.alignment < direct.runBytes || direct.run.reach() & ~uniformMask) {
    direct.run.pop_back();
    direct.runBytes /= 2;
    direct.alignment = alignmentOf(direct);
  }
  if (!isLoad || plan.runBytes < kMinWidening * direct.runBytes || plan.runBytes < kMinWindowBytes)
    return direct;
  plan.method = AccessPlan::Method::Window;
  return plan;
}

unsigned AccessPattern::sectorsPerInstruction(const Layout &layout) const {
  unsigned sectors = 1;
  for (IndexBits bit : layout.inLanes().each())
    sectors *= stepLength(address, bit) < kSectorBytes ? 1 : 2;
  return sectors;
}

} // namespace kiln::lowering
