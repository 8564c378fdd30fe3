#include "lowering/passes/ExchangeBuilder.h"

#include "lowering/layout/IndexMaps.h"
#include "lowering/layout/Route.h"

#include "lowering/passes/ExpandOpInterface.cpp.inc"

using namespace mlir;
using namespace kiln::ir;

namespace kiln::lowering {
namespace {

unsigned elementBytesOf(Value tile) { return byteSize(dtypeOf(tile.getType())); }

} // namespace

ExchangeBuilder::ExchangeBuilder(Operation *op, unsigned warpBits, const Machine &machine)
    : TileBuilder(op), warpBits(warpBits), machine(machine) {
  setLoc(NameLoc::get(getStringAttr(op->getName().stripDialect()), op->getLoc()));
}

SmallVector<Type> ExchangeBuilder::typesLike(ValueRange tiles, ArrayRef<int64_t> shape,
                                             const Layout &layout) {
  const LayoutAttr attribute = layout.toAttribute(getContext());
  SmallVector<Type> types;
  for (Type type : tiles.getTypes())
    types.push_back(TileType::get(shape, elementOf(type), attribute));
  return types;
}

Value ExchangeBuilder::allocate(ArrayRef<int64_t> shape, Type element, const SharedLayout *layout) {
  const SharedLayoutAttr attribute = layout ? layout->toAttribute(getContext()) : nullptr;
  return SharedAllocOp::create(*this, SharedType::get(getContext(), shape, element, attribute));
}

ExchangeBuilder::Tiles ExchangeBuilder::convert(ValueRange tiles, const Layout &wanted) {
  const Layout held = layoutOf(tiles[0]);
  const ArrayRef<int64_t> shape = shapeOf(tiles[0].getType());
  if (routeBetween(held, wanted) == Route::SharedMemory)
    return passThroughBuffers(tiles, held, shape, wanted);
  Tiles converted;
  for (auto [tile, type] : llvm::zip(tiles, typesLike(tiles, shape, wanted)))
    converted.push_back(tile.getType() == type ? tile : ConvertLayoutOp::create(*this, type, tile));
  return converted;
}

Value ExchangeBuilder::sliceThroughBuffer(SliceOp slice) {
  const Value input = slice.getInput();
  const IndexMap toBox = Rearrangement::of(slice).map.inverse(indexBits(input.getType()));
  return passThroughBuffers(input, layoutOf(input).renamed(toBox), slice.getType().getShape(),
                            layoutOf(slice), slice.getOffsetsAttr())[0];
}

ExchangeBuilder::Tiles ExchangeBuilder::passThroughBuffers(ValueRange tiles, const Layout &writer,
                                                           ArrayRef<int64_t> shape,
                                                           const Layout &reader,
                                                           DenseI64ArrayAttr box) {
  const unsigned bytesPerIndex = llvm::sum_of(llvm::map_range(tiles, elementBytesOf));
  const IndexBits unstored = chooseUnstored(writer, reader, bytesPerIndex, machine.exchangeBytes());

  // The widest tiles go first, so that aligning the others wastes nothing.
  auto widestFirst = llvm::to_vector(llvm::seq(tiles.size()));
  std::ranges::sort(widestFirst, std::greater(),
                    [&](size_t at) { return std::pair(elementBytesOf(tiles[at]), ~at); });
  Tiles buffers(tiles.size());
  for (size_t at : widestFirst) {
    const auto layout = SharedLayout::between(writer, reader, unstored, elementBytesOf(tiles[at]));
    buffers[at] = allocate(shape, elementOf(tiles[at].getType()), &layout);
  }

  const SmallVector<Type> types = typesLike(tiles, shape, reader);
  Tiles results(tiles.size());
  for (IndexBits part : unstored.subsets()) {
    for (auto [buffer, tile] : llvm::zip(buffers, tiles))
      SharedStoreOp::create(*this, buffer, tile, part.value(), box);
    for (auto [buffer, type, result] : llvm::zip(buffers, types, results))
      result = SharedLoadOp::create(*this, type, buffer, result, part.value());
  }
  return results;
}

} // namespace kiln::lowering
