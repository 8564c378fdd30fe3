#include "lowering/analysis/TakePattern.h"

#include "lowering/layout/IndexMaps.h"

#include <bitset>
#include <map>

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

/// The image of every input, so that a map costs one look-up.
template <typename From, typename To>
std::vector<To> imagesOf(const BitMap<From, To> &map) {
  std::vector<To> images(size_t{1} << map.size());
  for (unsigned input = 1; input < images.size(); ++input)
    images[input] = images[input & (input - 1)] ^ map[llvm::countr_zero(input)];
  return images;
}

/// Through shared memory, each element is written once. Each result takes an address and a read
/// that meets others in a bank, and a barrier comes between. All are counted in instructions.
bool beatsSharedMemory(unsigned shuffles, unsigned selects, const Layout &held,
                       const Layout &wanted) {
  constexpr unsigned kRead = 3, kBarrier = 8;
  return shuffles + selects <= held.registerCount() + kRead * wanted.registerCount() + kBarrier;
}

using RegisterSet = std::bitset<kMaxTileElements / kWarpSize>;

} // namespace

TakePattern::TakePattern(TakeOp op) {
  const TileType input = op.getInput().getType(), result = op.getType();
  axis = bitsOfAxis(input, op.getAxis());
  axisShift = llvm::Log2_64(llvm::product_of(input.getShape().drop_front(op.getAxis() + 1)));
  length = input.getShape()[op.getAxis()];
  otherAxes = IndexMap::dropping(indexBits(result), bitsOfAxis(result, op.getAxis()))
                  .then(IndexMap::dropping(indexBits(input), axis).inverse(indexBits(input)));

  const KnownBits index = knownBitsOf(op.getIndex());
  const auto onAxis = [&](uint64_t bits) { return IndexBits((bits & (length - 1)) << axisShift); };
  open = onAxis(index.unknown);
  for (auto [element, others] : llvm::enumerate(imagesOf(otherAxes))) {
    const uint64_t known = index[IndexBits(element)];
    sources.push_back({others | onAxis(known), (known | index.unknown) >= length, known >= length});
  }
}

std::optional<TakePlan> TakePattern::planWithinWarps(const Layout &held,
                                                     const Layout &wanted) const {
  if (open & held.inWarps())
    return std::nullopt;
  const unsigned inputBits = held.anywhere().count();
  const std::vector<ThreadBits> threadOf = imagesOf(held.threads.inverse(inputBits));
  const std::vector<RegisterBits> registerOf = imagesOf(held.registers.inverse(inputBits));
  const std::vector<IndexBits> elementOfThread = imagesOf(wanted.threads);
  const auto openRegisters = held.registers.preimage(open).subsets();
  const bool isLaneOpen = static_cast<bool>(open & held.inLanes());
  // A thread reads from the copy that is nearest.
  const ThreadBits distinct = ~held.copies();
  constexpr char kNoFlip = kWarpSize;

  TakePlan plan;
  std::map<std::string, RegisterBits> leaders;
  std::vector<RegisterSet> shuffledBy(wanted.registerCount());
  for (RegisterBits number : wanted.eachRegister()) {
    Fetch &fetch = plan.fetches.emplace_back();
    const IndexBits ofRegister = wanted.registers(number);
    RegisterSet seen;
    std::string flips(elementOfThread.size(), kNoFlip); // By thread.
    for (unsigned thread = 0; thread < flips.size(); ++thread) {
      const Source &source = sources[(elementOfThread[thread] ^ ofRegister).value()];
      fetch.mayBeOutOfRange |= source.mayBeOutOfRange;
      if (source.isOutOfRange)
        continue;
      const ThreadBits flip = (threadOf[source.index.value()] ^ ThreadBits(thread)) & distinct;
      if (flip.value() >= kWarpSize)
        return std::nullopt;
      flips[thread] = static_cast<char>(flip.value());
      fetch.flip =
          fetch.candidates.empty() || fetch.flip == flip ? std::optional(flip) : std::nullopt;
      if (const RegisterBits first = registerOf[source.index.value()]; !seen[first.value()]) {
        seen.set(first.value());
        for (RegisterBits chosen : openRegisters)
          fetch.candidates.push_back(first | chosen);
      }
    }
    if (isLaneOpen)
      fetch.flip.reset();
    fetch.leader = isLaneOpen ? number : leaders.try_emplace(flips, number).first->second;

    plan.selects += std::max<size_t>(fetch.candidates.size(), 1) - 1;
    RegisterSet &shuffled = shuffledBy[fetch.leader.value()];
    for (RegisterBits candidate : fetch.candidates) {
      plan.shuffles += fetch.flip != ThreadBits() && !shuffled[candidate.value()];
      shuffled.set(candidate.value());
    }
    if (!beatsSharedMemory(plan.shuffles, plan.selects, held, wanted))
      return std::nullopt;
  }
  return plan;
}

} // namespace kiln::lowering
