#include "lowering/layout/SharedLayout.h"

#include "dialect/Types.h"

using namespace mlir;

namespace kiln::lowering {
namespace {

constexpr OffsetBits kWithinWord = OffsetBits::first(2);
constexpr OffsetBits kBanks = OffsetBits::first(7) & ~kWithinWord;
constexpr OffsetBits kWithinVector(support::kMaxAccessBytes - 1);

/// The bits of `among`, in the order of the places that hold them.
BitOrder inOrderOf(ArrayRef<IndexBits> places, IndexBits among) {
  return llvm::filter_to_vector<16>(places, [&](IndexBits bit) { return bit & among; });
}

/// Gives index bits the offset bits in turn, from the lowest above an element's own.
class Packer {
public:
  Packer(unsigned bits, IndexBits unstored, unsigned elementBytes)
      : layout{BitMap<IndexBits, OffsetBits>(bits), elementBytes},
        unplaced(IndexBits::first(bits) & ~unstored), used(elementBytes - 1) {}

  /// Places those of `order` that have no place yet, as long as there are `available` offset bits.
  void place(ArrayRef<IndexBits> order, OffsetBits available = OffsetBits::any()) {
    for (IndexBits bit : inOrderOf(order, unplaced))
      if (const OffsetBits next = (available & ~used).lowest()) {
        layout.offsets[bit.position()] = next;
        used |= next;
        unplaced ^= bit;
      }
  }

  SharedLayout layout;
  IndexBits unplaced;
  OffsetBits used;
};

/// Makes each lane bit of `follower` that lands on another row of banks also flip one of the `free`
/// bank bits that its lanes do not yet vary.
void swizzle(SharedLayout &shared, const Layout &follower, OffsetBits free) {
  const BitOrder lanes = inOrderOf(follower.threads, follower.inLanes());
  for (IndexBits bit : lanes)
    free &= ~shared.offsets(bit);
  for (IndexBits bit : lanes)
    if (OffsetBits &offset = shared.offsets[bit.position()]; offset & ~(kBanks | kWithinWord)) {
      offset |= free.lowest();
      free ^= free.lowest();
    }
}

} // namespace

SharedLayout SharedLayout::rowMajor(unsigned bits, IndexBits unstored, unsigned elementBytes) {
  Packer packer(bits, unstored, elementBytes);
  packer.place(packer.unplaced.each());
  return packer.layout;
}

SharedLayout SharedLayout::forTakes(const Layout &writer, IndexBits unstored,
                                    unsigned elementBytes) {
  SharedLayout shared = rowMajor(writer.anywhere().count(), unstored, elementBytes);
  swizzle(shared, writer, kBanks & ~kWithinVector);
  return shared;
}

SharedLayout SharedLayout::between(const Layout &writer, const Layout &reader, IndexBits unstored,
                                   unsigned elementBytes) {
  const bool readerLeads =
      (reader.inRegisters() & ~unstored).count() > (writer.inRegisters() & ~unstored).count();
  const Layout &leader = readerLeads ? reader : writer, &follower = readerLeads ? writer : reader;

  Packer packer(leader.anywhere().count(), unstored, elementBytes);
  packer.place(inOrderOf(leader.registers, follower.inRegisters()), kWithinVector);
  packer.place(leader.registers, kWithinVector);
  const OffsetBits ofRun = packer.used; // A swizzle here would break up the leader's runs.
  packer.place(leader.threads);
  packer.place(leader.registers);
  swizzle(packer.layout, follower, kBanks & packer.used & ~ofRun);
  return packer.layout;
}

SharedLayout SharedLayout::of(ir::SharedType type) {
  SharedLayout layout{{}, byteSize(ir::dtypeOf(type.getElementType()))};
  for (unsigned elements : type.getLayout().getOffsets())
    layout.offsets.emplace_back(elements * layout.elementBytes);
  return layout;
}

ir::SharedLayoutAttr SharedLayout::toAttribute(MLIRContext *context) const {
  const auto inElements = [&](OffsetBits offset) { return offset.value() / elementBytes; };
  return ir::SharedLayoutAttr::get(context, llvm::map_to_vector(offsets, inElements));
}

Run SharedLayout::runIn(const Layout &layout) const {
  Run run;
  for (OffsetBits step : (kWithinVector & ~OffsetBits(elementBytes - 1)).each()) {
    // One register bit must make just this step, and no other index bit may disturb it.
    const IndexBits movers = offsets.preimage(step);
    if (movers.count() != 1 || !(movers & layout.inRegisters()) || offsets(movers) != step)
      break;
    run.push_back(movers);
  }
  return run;
}

IndexBits chooseUnstored(const Layout &writer, const Layout &reader, unsigned bytesPerIndex,
                         unsigned budget) {
  // Bits in registers are best, since a round is then some of each thread's instructions, rather
  // than some threads' share of all.
  const IndexBits written = writer.inRegisters(), read = reader.inRegisters();
  IndexBits stored = reader.anywhere();
  for (IndexBits preferred : {written & read, written | read, IndexBits::any()})
    while (uint64_t{bytesPerIndex} << stored.count() > budget && preferred & stored)
      stored ^= (preferred & stored).highest();
  return reader.anywhere() ^ stored;
}

} // namespace kiln::lowering
