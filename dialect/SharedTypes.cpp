// The sizes and the rules of a shared buffer, and of its layout.

#include "dialect/Types.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;

namespace kiln::ir {
namespace {

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

/// Far more than any machine has, and small enough that sizes in bytes fit 32 bits.
constexpr int64_t kMaxSharedElements = int64_t{1} << 24;

} // namespace

unsigned SharedLayoutAttr::getUnstoredBits() const {
  unsigned bits = 0;
  for (auto [position, offset] : llvm::enumerate(getOffsets()))
    bits |= offset == 0 ? 1U << position : 0;
  return bits;
}

LogicalResult SharedLayoutAttr::verify(ErrorEmitter error, ArrayRef<unsigned> offsets) {
  if (offsets.size() > kMaxIndexBits)
    return error() << "a shared layout has at most " << kMaxIndexBits << " offsets, but found "
                   << offsets.size();
  const unsigned capacity = 1U << (offsets.size() - llvm::count(offsets, 0U));
  // Gaussian elimination: no offset may be the XOR of some earlier ones.
  SmallVector<unsigned> basis;
  for (unsigned offset : llvm::make_filter_range(offsets, std::identity())) {
    unsigned rest = offset;
    for (unsigned earlier : basis)
      rest = std::min(rest, rest ^ earlier);
    if (offset >= capacity || rest == 0)
      return error() << "a shared layout gives each element its own position below " << capacity
                     << ", but the offset " << offset << " does not";
    basis.push_back(rest);
  }
  return success();
}

int64_t SharedType::getCapacity() const {
  const int64_t elements = llvm::product_of(getShape());
  return getLayout() ? elements >> llvm::popcount(getLayout().getUnstoredBits()) : elements;
}

unsigned SharedType::getBytes() const {
  return getCapacity() * byteSize(dtypeOf(getElementType()));
}

unsigned SharedType::getAlignment() const {
  return std::min(llvm::bit_floor(getBytes()), kMaxAccessBytes);
}

LogicalResult SharedType::verify(ErrorEmitter error, ArrayRef<int64_t> shape, Type element,
                                 SharedLayoutAttr layout) {
  if (!isElementType(element))
    return error() << element << " is not an element type";
  int64_t elements = 1;
  for (int64_t size : shape) {
    if (size <= 0 || size > kMaxSharedElements / elements)
      return error() << "a buffer has from 1 to " << kMaxSharedElements << " elements";
    elements *= size;
  }
  if (layout && elements != int64_t{1} << layout.getOffsets().size())
    return error() << "a layout of " << layout.getOffsets().size() << " bits cannot place "
                   << elements << " elements";
  return success();
}

} // namespace kiln::ir
