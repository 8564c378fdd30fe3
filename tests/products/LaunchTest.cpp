// Launches of products: tensors that the TMA cannot take, and blocks that run many programs.

#include "tests/products/Matrix.h"

namespace kiln::test {
namespace {

using enum Order;

using ProductLaunches = ProductTest;
KILN_ON_EACH_DEVICE(ProductLaunches);

Tile halves(int64_t rows, int64_t columns) {
  return randomTile(Element::BF16, rows, columns, Fill::Ordinary, rows + columns);
}

TEST_P(ProductLaunches, TakeNegativeStrides) {
  EXPECT_TRUE(
      multiplies(halves(70, 72), halves(72, 40), {Reversed, Reversed, Reversed}, {}, "pack=2"));
}

TEST_P(ProductLaunches, TakeEmptyTensors) {
  EXPECT_TRUE(multiplies(halves(5, 0), halves(0, 24), {Rows, Rows, Rows}));
  EXPECT_TRUE(multiplies(halves(0, 16), halves(16, 24), {Rows, Rows, Rows}));
}

TEST_P(ProductLaunches, TakeARowThatIsBroadcast) {
  const Tile row = halves(1, 72), b = halves(72, 40);
  const Tile expected = reference(broadcastTile(row, {70, 72}), b);
  const Matrix one(row, Rows, device), right(b, Rows, device);
  const Matrix c(tileOf(Element::F32, 70, 40, {7}), Rows, device);
  kernelFrom(kMatmulSource)
      .launch({Tensor(one.view().data(), DType::BF16, {70, 72}, {0, 1}, device), right.view(),
               c.view()});
  EXPECT_TRUE(c.holds(expected));
}

/// More programs than any GPU has SMs, and rings so deep that a block has its SM to itself.
TEST_P(ProductLaunches, CoverAGridWithFewerBlocks) {
  EXPECT_TRUE(multiplies(halves(64 * 19 - 3, 150), halves(150, 16 * 11 - 5), {Rows, Columns, Rows},
                         {{"BM", 64}, {"BN", 16}, {"BK", 128}}, "stages=8"));
}

TEST_P(ProductLaunches, NeedNoCompileForANewBatchSize) {
  const Kernel kernel = kernelFrom(kMatmulSource);
  const Matrix b(halves(32, 48), Columns, device);
  for (const int64_t rows : {300, 1, 0, 16, 129}) {
    const Matrix a(halves(rows, 32), Rows, device),
        c(tileOf(Element::F32, rows, 48, {7}), Rows, device);
    kernel.launch({a.view(), b.view(), c.view()});
    device.synchronize();
  }
  EXPECT_EQ(compiles(), 1);
}

TEST_P(ProductLaunches, BindTheirMapsAnewWhenPrepared) {
  const Tile b = halves(32, 48), a = halves(130, 32);
  const Matrix right(b, Rows, device), first(halves(9, 32), Rows, device), second(a, Rows, device);
  const Matrix unused(tileOf(Element::F32, 9, 48, {7}), Rows, device);
  const Matrix c(tileOf(Element::F32, 130, 48, {7}), Rows, device);
  kernelFrom(kMatmulSource)
      .prepare({first.view(), right.view(), unused.view()})
      .launch({second.view(), right.view(), c.view()});
  EXPECT_TRUE(c.holds(reference(a, b)));
}

} // namespace
} // namespace kiln::test
