#include "lowering/layout/ProductLayouts.h"

#include "llvm/Support/MathExtras.h"

using kiln::support::kLaneBits;
using llvm::Log2_64;

namespace kiln::lowering {
namespace {

/// Puts those of `bits` that have no place yet in registers.
void keepInRegisters(Layout &layout, IndexBits bits) {
  layout.registers.append((bits & ~layout.anywhere()).each());
}

} // namespace

IndexMap ProductShape::toOperand(unsigned operand) const {
  IndexMap map;
  for (IndexBits bit : columns().each())
    map.push_back(operand ? bit : IndexBits());
  for (IndexBits bit : rows().each())
    map.push_back(operand ? IndexBits() : IndexBits(bit.value() / n * k));
  return map;
}

Layout tensorCoreLayout(const ProductShape &shape, unsigned rowWarpBits, unsigned columnWarpBits,
                        unsigned warpBits) {
  Layout layout;
  layout.threads = {shape.column(1), shape.column(2), shape.row(0), shape.row(1), shape.row(2)};
  for (unsigned bit = 0; bit < rowWarpBits; ++bit)
    layout.threads.push_back(shape.row(Log2_64(kWarpRows) + bit));
  for (unsigned bit = columnWarpBits; bit > 0; --bit)
    layout.threads.push_back(shape.column(Log2_64(shape.n) - bit));
  layout.threads.resize(kLaneBits + warpBits);
  for (IndexBits bits : {shape.column(0), shape.row(3), shape.columns(), shape.rows()})
    keepInRegisters(layout, bits);
  return layout;
}

Layout fmaLayout(const ProductShape &shape, unsigned warpBits) {
  constexpr unsigned kVectorBits = 2, kColumnLaneBits = 3;
  const unsigned rowBits = Log2_64(shape.m), columnBits = Log2_64(shape.n);
  const unsigned threadBits = std::min(kLaneBits + warpBits, rowBits + columnBits);
  const unsigned held = rowBits + columnBits - threadBits;
  const unsigned heldColumns = std::min(columnBits, held - std::min(rowBits, held / 2));

  Layout layout;
  const unsigned vector = std::min(heldColumns, kVectorBits);
  keepInRegisters(layout, IndexBits::first(vector));
  for (unsigned bit = 0; bit < columnBits - heldColumns; ++bit)
    layout.threads.push_back(shape.column(vector + bit));
  const size_t firstRow = std::min<size_t>(layout.threads.size(), kColumnLaneBits);
  for (unsigned bit = 0; layout.threads.size() < threadBits; ++bit)
    layout.threads.insert(layout.threads.begin() + firstRow + bit, shape.row(bit));
  layout.threads.resize(kLaneBits + warpBits);
  keepInRegisters(layout, shape.rows() | shape.columns());
  return layout;
}

Layout firstOperandLayout(const ProductShape &shape, const Layout &result) {
  const IndexMap toRows = shape.toOperand(0);
  const unsigned wordBits = Log2_64(sizeof(uint32_t) / shape.elementBytes);
  Layout layout{{}, result.threads.then(toRows)};
  layout.threads[0] = shape.depth(0, wordBits);
  layout.threads[1] = shape.depth(0, wordBits + 1);
  for (IndexBits bits : {IndexBits::first(wordBits), toRows(shape.row(3)),
                         IndexBits::first(Log2_64(shape.m * shape.k))})
    keepInRegisters(layout, bits);
  return layout;
}

} // namespace kiln::lowering
