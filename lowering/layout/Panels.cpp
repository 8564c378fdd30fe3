#include "lowering/layout/Panels.h"

#include "dialect/Types.h"

using namespace mlir;
using kiln::support::kMaxAccessBytes;
using kiln::support::kSwizzlePeriod;

namespace kiln::lowering {
namespace {

constexpr unsigned kLongestLine = 128;

} // namespace

Panels Panels::of(ir::SharedType buffer) {
  const SharedLayout shared = SharedLayout::of(buffer);
  Panels panels{{buffer.getShape()[0], buffer.getShape()[1]}, 1, shared.elementBytes};
  if (!(shared.offsets.preimage(OffsetBits(shared.elementBytes)) & panels.columnBits()))
    panels.lineAxis = 0;
  return panels;
}

IndexBits Panels::bitsOf(unsigned axis) const {
  return IndexBits(axis == 1 ? shape[1] - 1 : (shape[0] - 1) * shape[1]);
}

unsigned Panels::lineBytes() const {
  return std::min<int64_t>(columns() * elementBytes, kLongestLine);
}

unsigned Panels::alignment() const {
  return std::min<int64_t>(rows() * columns() * elementBytes, kSwizzlePeriod);
}

SharedLayout Panels::layout() const {
  BitOrder order = columnBits().each();
  const BitOrder ofRows = rowBits().each();
  order.insert(order.begin() + llvm::Log2_32(lineBytes() / elementBytes), ofRows.begin(),
               ofRows.end());
  const unsigned chunksOfLine = std::max(lineBytes() / kMaxAccessBytes, 1U);
  SharedLayout shared{BitMap<IndexBits, OffsetBits>(order.size()), elementBytes};
  for (auto [place, bit] : llvm::enumerate(order)) {
    const unsigned offset = elementBytes << place;
    shared.offsets[bit.position()] =
        OffsetBits(offset ^ offset / kLongestLine % chunksOfLine * kMaxAccessBytes);
  }
  return shared;
}

ir::SharedType Panels::type(Type element) const {
  MLIRContext *context = element.getContext();
  return ir::SharedType::get(context, shape, element, layout().toAttribute(context));
}

Layout Panels::chunked(unsigned warpBits) const {
  BitOrder order = columnBits().each();
  order.append(rowBits().each());
  return Layout::blocked(order, llvm::Log2_32(kMaxAccessBytes / elementBytes), warpBits);
}

} // namespace kiln::lowering
