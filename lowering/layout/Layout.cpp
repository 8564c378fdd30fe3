#include "lowering/layout/Layout.h"

#include "dialect/Types.h"

using namespace mlir;
using kiln::support::kLaneBits;

namespace kiln::lowering {

Layout Layout::blocked(ArrayRef<IndexBits> order, unsigned runBits, unsigned warpBits,
                       bool warpsLast) {
  Layout layout;
  const auto deal = [&](SmallVectorImpl<IndexBits> &places, size_t count) {
    for (; count && !order.empty(); --count)
      places.push_back(order.consume_front());
  };
  deal(layout.registers, runBits);
  deal(layout.threads, kLaneBits);
  if (warpsLast && order.size() > warpBits)
    deal(layout.registers, order.size() - warpBits);
  deal(layout.threads, warpBits);
  deal(layout.registers, order.size());
  layout.threads.resize(kLaneBits + warpBits);
  return layout;
}

Layout Layout::of(ir::LayoutAttr attribute) {
  Layout layout;
  for (unsigned image : attribute.getRegisters())
    layout.registers.emplace_back(image);
  for (ArrayRef<unsigned> images : {attribute.getLanes(), attribute.getWarps()})
    for (unsigned image : images)
      layout.threads.emplace_back(image);
  return layout;
}

Layout Layout::of(Type type, unsigned warpBits) {
  const auto tile = dyn_cast<ir::TileType>(type);
  Layout layout = tile ? of(tile.getLayout()) : Layout();
  layout.threads.resize(kLaneBits + warpBits);
  return layout;
}

ir::LayoutAttr Layout::toAttribute(MLIRContext *context) const {
  const auto numbers = [](ArrayRef<IndexBits> images) {
    return llvm::map_to_vector(images, [](IndexBits image) { return image.value(); });
  };
  const ArrayRef<IndexBits> all = threads;
  return ir::LayoutAttr::get(context, numbers(registers), numbers(all.take_front(kLaneBits)),
                             numbers(all.drop_front(kLaneBits)));
}

Layout Layout::renamed(const IndexMap &map) const {
  Layout layout{registers.then(map), threads.then(map)};
  llvm::erase(layout.registers, IndexBits());
  return layout;
}

Layout Layout::without(IndexBits dropped) const {
  Layout layout = *this;
  llvm::erase_if(layout.registers, [&](IndexBits image) { return image & dropped; });
  for (IndexBits &image : layout.threads)
    image &= ~dropped;
  return layout;
}

Layout Layout::gathering(IndexBits gathered) const {
  const IndexBits moved = gathered & threads.reach();
  Layout layout = without(moved);
  layout.registers.append(moved.each());
  return layout;
}

Layout Layout::scattering(IndexBits spare, IndexBits replaced) const {
  Layout layout = without(spare);
  std::ranges::replace(layout.threads, replaced, spare);
  return layout;
}

} // namespace kiln::lowering
