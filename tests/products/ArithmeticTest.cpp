// `dot` against the model of the tensor cores, bit for bit.

#include "tests/products/Matrix.h"

namespace kiln::test {
namespace {

using enum Order;

using Products = ProductTest;
KILN_ON_EACH_DEVICE(Products);

constexpr std::array kHalves = {Element::BF16, Element::F16};
constexpr std::array<Order, 3> kByRows = {Rows, Rows, Rows};

std::vector<Argument> tiles(int64_t m, int64_t n, int64_t k) {
  return {{"BM", m}, {"BN", n}, {"BK", k}};
}

TEST_P(Products, AgreeWithTheModelOnRaggedTensorsInEachOrder) {
  for (const Element element : {Element::BF16, Element::F16, Element::F32, Element::I8}) {
    const Tile a = randomTile(element, 67, 139, Fill::Ordinary, 1);
    const Tile b = randomTile(element, 139, 75, Fill::Ordinary, 2);
    for (const auto orders : {kByRows,
                              {Rows, Columns, Odd},
                              {Columns, Rows, Columns},
                              {Columns, Columns, Rows},
                              {Odd, Odd, Odd}})
      EXPECT_TRUE(multiplies(a, b, orders, tiles(64, 64, 32)))
          << spelling(element) << " in " << ::testing::PrintToString(orders);
  }
}

TEST_P(Products, AgreeWithTheModelAtTheEndsOfTheRange) {
  using enum Fill;
  for (const Element element : kHalves)
    for (const auto [left, right] : {std::pair(Subnormal, Ordinary),
                                     {Subnormal, Subnormal},
                                     {Subnormal, Huge},
                                     {Tiny, Tiny},
                                     {Huge, Huge},
                                     {WideExponents, WideExponents}})
      EXPECT_TRUE(multiplies(randomTile(element, 70, 48, left, 1),
                             randomTile(element, 48, 70, right, 2), kByRows))
          << spelling(element) << " with " << ::testing::PrintToString(std::pair(left, right));
}

TEST_P(Products, AgreeWithTheModelOnInfinitiesAndNans) {
  for (const Element element : kHalves)
    for (const Fill fill : {Fill::WithRareEdgeCases, Fill::WithEdgeCases, Fill::AnyBits})
      for (const int64_t depth : {3, 40})
        EXPECT_TRUE(multiplies(randomTile(element, 70, depth, fill, 3),
                               randomTile(element, depth, 70, fill, 4), kByRows));
}

TEST_P(Products, HaveTheSameBitsInAnyTileAndSchedule) {
  const Tile a = randomTile(Element::BF16, 150, 200, Fill::Ordinary, 5);
  const Tile b = randomTile(Element::BF16, 200, 270, Fill::Ordinary, 6);
  for (const auto &tile :
       {tiles(128, 256, 64), tiles(256, 64, 16), tiles(64, 16, 256), tiles(16, 32, 32)})
    EXPECT_TRUE(multiplies(a, b, {Rows, Columns, Rows}, tile));
  for (const char *schedule : {"stages=1", "stages=2,warps=4", "warps=16,pack=4"})
    EXPECT_TRUE(multiplies(a, b, kByRows, {}, schedule)) << schedule;
}

TEST_P(Products, PadTilesThatAreSmallerThanAnInstruction) {
  for (const Element element : {Element::F16, Element::F32, Element::I8}) {
    const Tile a = randomTile(element, 3, 2, Fill::Ordinary, 7),
               b = randomTile(element, 2, 5, Fill::Ordinary, 8);
    for (const auto &tile : {tiles(1, 1, 2), tiles(2, 4, 8)})
      EXPECT_TRUE(multiplies(a, b, kByRows, tile)) << spelling(element);
  }
}

TEST_P(Products, GiveARowAloneTheBitsThatItHasAmong4096) {
  constexpr int64_t kRows = 4096, kDepth = 80, kRow = 3001;
  for (const Element element : kHalves) {
    const Tile a = randomTile(element, kRows, kDepth, Fill::Ordinary, 9);
    const Tile b = randomTile(element, kDepth, 24, Fill::Ordinary, 10);
    const Tile row = sliceTile(a, 0, kRow, {element, {1, kDepth}});
    EXPECT_TRUE(multiplies(a, b, kByRows, tiles(128, 32, 64)));
    for (const auto &tile : {tiles(128, 32, 64), tiles(1, 8, 16)})
      EXPECT_TRUE(multiplies(row, b, kByRows, tile));
  }
}

TEST_P(Products, GiveZeroAPlusSign) {
  const Kernel kernel = kernelFrom(R"(
kernel signs[T: (bf16, f32)](a: T[64, 16], b: T[16, 16], out c: f32[64, 16], out d: f32[64, 16]):
    grid(1)
    rows, k = arange(64)[:, None], arange(16)
    left, right = load(a[rows, k[None, :]]), load(b[k[:, None], k[None, :]])
    store(c[rows, k[None, :]], left @ right)
    store(d[rows, k[None, :]], dot(left, right, -0.0))
)");
  for (const Element element : {Element::BF16, Element::F32})
    for (const double factor : {-0.0, -0x1p-100}) {
      const Matrix a(tileOf(element, 64, 16, {factor}), Rows, device);
      const Matrix b(tileOf(element, 16, 16, {0x1p-100}), Rows, device);
      const Tile ones = tileOf(Element::F32, 64, 16, {1}),
                 zeros = tileOf(Element::F32, 64, 16, {0});
      const Matrix c(ones, Rows, device), d(ones, Rows, device);
      kernel.launch({a.view(), b.view(), c.view(), d.view()});
      EXPECT_TRUE(c.holds(zeros));
      EXPECT_TRUE(d.holds(zeros));
    }
}

} // namespace
} // namespace kiln::test
