#include "lowering/analysis/AccessPattern.h"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// Shifting in registers pays when it replaces this many direct instructions with one or two.
constexpr unsigned kMinWidening = 4;

uint64_t stepLength(const IndexFacts &address, unsigned bit) {
  if (!(address.regular >> bit & 1))
    return UINT64_MAX;
  return llvm::AbsoluteValue(address.steps[bit]);
}

} // namespace

AccessPattern::AccessPattern(AccessOpInterface access, const IndexAnalysis &analysis)
    : elementBytes(byteSize(dtypeOf(access.getData().getType()))),
      uniformMask(access.getMask() ? analysis[access.getMask()].uniformBits() : ~0U),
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

SmallVector<unsigned> AccessPattern::bitsByStep() const {
  auto order = llvm::to_vector_of<unsigned>(llvm::seq(address.bits));
  // Subtracting 1 puts a step of 0, along which there is nothing to coalesce, last.
  std::ranges::sort(order, {},
                    [&](unsigned bit) { return std::pair(stepLength(address, bit) - 1, bit); });
  return order;
}

AccessPlan AccessPattern::plan(const Layout &layout) const {
  const auto bitWithStep = [&](unsigned bytes, unsigned among) -> unsigned {
    for (unsigned bit : bitsOf(address.regular & among))
      if (address.steps[bit] == bytes)
        return 1U << bit;
    return 0;
  };
  const auto alignmentOf = [&](const AccessPlan &plan) {
    return 1U << std::min(address.trailingZeros(plan.run.reach()), llvm::Log2_32(plan.runBytes));
  };

  AccessPlan plan;
  for (plan.runBytes = elementBytes; plan.runBytes < kMaxAccessBytes && !isAtomic;
       plan.runBytes *= 2) {
    const unsigned bit = bitWithStep(plan.runBytes, layout.inRegisters());
    if (!bit) {
      plan.note = bitWithStep(plan.runBytes, ~0U)
                      ? "the next elements in memory belong to other threads"
                      : "no more of its elements are known to be adjacent in memory";
      break;
    }
    plan.run.push_back(bit);
  }
  plan.alignment = alignmentOf(plan);

  AccessPlan direct = plan;
  while (direct.alignment < direct.runBytes || direct.run.reach() & ~uniformMask) {
    direct.note = direct.alignment < direct.runBytes ? "its address is not known to be aligned"
                                                     : "its mask may change between neighbours";
    direct.run.pop_back();
    direct.runBytes /= 2;
    direct.alignment = alignmentOf(direct);
  }
  if (!isLoad || plan.runBytes < kMinWidening * direct.runBytes || plan.runBytes < 8)
    return direct;
  plan.method = AccessPlan::Method::Window;
  plan.note = "it reads whole aligned chunks, then shifts and masks in registers";
  return plan;
}

unsigned AccessPattern::sectorsPerInstruction(const Layout &layout) const {
  unsigned sectors = 1;
  for (unsigned bit : bitsOf(layout.inLanes()))
    sectors *= stepLength(address, bit) < kSectorBytes ? 1 : 2;
  return sectors;
}

} // namespace kiln::lowering
