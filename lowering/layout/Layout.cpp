#include "lowering/layout/Layout.h"

#include "dialect/Types.h"

using namespace mlir;

namespace kiln::lowering {

SmallVector<unsigned, 16> bitsOf(unsigned mask) {
  SmallVector<unsigned, 16> bits;
  for (; mask; mask &= mask - 1)
    bits.push_back(llvm::countr_zero(mask));
  return bits;
}

BitMap BitMap::identity(unsigned bits) { return dropping(bits, 0); }

BitMap BitMap::dropping(unsigned bits, unsigned dropped) {
  BitMap map;
  for (unsigned bit = 0, kept = 0; bit < bits; ++bit)
    map.push_back(dropped >> bit & 1 ? 0 : 1U << kept++);
  return map;
}

unsigned BitMap::operator()(unsigned input) const {
  unsigned output = 0;
  for (auto [bit, image] : llvm::enumerate(*this))
    output ^= input >> bit & 1 ? image : 0;
  return output;
}

unsigned BitMap::reach() const {
  unsigned outputs = 0;
  for (unsigned image : *this)
    outputs |= image;
  return outputs;
}

unsigned BitMap::preimage(unsigned outputs) const {
  unsigned inputs = 0;
  for (auto [bit, image] : llvm::enumerate(*this))
    inputs |= image & outputs ? 1U << bit : 0;
  return inputs;
}

BitMap BitMap::inverse(unsigned bits) const {
  BitMap map;
  for (unsigned bit = 0; bit < bits; ++bit)
    map.push_back(preimage(1U << bit));
  return map;
}

BitMap BitMap::then(const BitMap &next) const {
  BitMap map;
  for (unsigned image : *this)
    map.push_back(next(image));
  return map;
}

Layout Layout::blocked(ArrayRef<unsigned> order, unsigned runBits, unsigned warpBits,
                       bool warpsLast) {
  Layout layout;
  const auto deal = [&](BitMap &places, size_t count) {
    for (; count && !order.empty(); --count)
      places.push_back(1U << order.consume_front());
  };
  deal(layout.registers, runBits);
  deal(layout.threads, kLaneBits);
  if (warpsLast && order.size() > warpBits)
    deal(layout.registers, order.size() - warpBits);
  deal(layout.threads, warpBits);
  deal(layout.registers, order.size());
  layout.threads.resize(kLaneBits + warpBits, 0);
  return layout;
}

Layout Layout::of(Type type, unsigned warpBits) {
  Layout layout;
  if (auto tile = dyn_cast<ir::TileType>(type)) {
    const ir::LayoutAttr attribute = tile.getLayout();
    llvm::append_range(layout.registers, attribute.getRegisters());
    llvm::append_range(layout.threads, attribute.getLanes());
    llvm::append_range(layout.threads, attribute.getWarps());
  }
  layout.threads.resize(kLaneBits + warpBits, 0);
  return layout;
}

ir::LayoutAttr Layout::toAttribute(MLIRContext *context) const {
  const ArrayRef<unsigned> all = threads;
  return ir::LayoutAttr::get(context, registers, all.take_front(kLaneBits),
                             all.drop_front(kLaneBits));
}

Layout Layout::renamed(const BitMap &map) const {
  Layout layout{registers.then(map), threads.then(map)};
  llvm::erase(layout.registers, 0U);
  return layout;
}

Layout Layout::without(unsigned indexBits) const {
  BitMap map = BitMap::identity(llvm::bit_width(inRegisters() | threads.reach()));
  for (unsigned &image : map)
    image &= ~indexBits;
  return renamed(map);
}

Layout Layout::gathering(unsigned indexBits) const {
  const unsigned moved = indexBits & threads.reach();
  Layout layout = without(moved);
  for (unsigned bit : bitsOf(moved))
    layout.registers.push_back(1U << bit);
  return layout;
}

Layout Layout::scattering(unsigned spare, unsigned replaced) const {
  Layout layout = without(spare);
  std::ranges::replace(layout.threads, replaced, spare);
  return layout;
}

} // namespace kiln::lowering
