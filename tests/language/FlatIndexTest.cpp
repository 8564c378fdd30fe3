// Indices that take a running number apart with `//` and `%`.

#include "tests/language/Snippet.h"

#include <numeric>

namespace kiln::test {
namespace {

Array counting(std::vector<int64_t> shape) {
  Values values(std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
  std::iota(values.begin(), values.end(), 1);
  return {DType::I32, std::move(shape), values};
}

int64_t floorDivide(int64_t a, int64_t b) { return b == 0 ? 0 : a / b - (a % b < 0); }
int64_t floorModulo(int64_t a, int64_t b) { return b == 0 ? 0 : a - floorDivide(a, b) * b; }

/// The numbers start below 0 and end past the matrix, and need not be cut as its rows are.
TEST(FlatIndex, ReadsWhatItsTwoIndicesName) {
  const Module module = Module::fromString(R"(
kernel k(x: i32[M, N], out y: i32[256, 4], count: u8):
    schedule(warps=1)
    grid(1)
    at, within = arange(256)[:, None], arange(4)[None, :]
    i = at - 8
    store(y[at, within], load(x[i // i64(count), i % i64(count) * 4 + within], other=-1))
)");
  constexpr int64_t kHeight = 7;
  for (const Layout layout : {Layout::Contiguous, Layout::Padded, Layout::Transposed})
    for (const auto &[width, count] :
         {std::pair{12, 3}, {4, 1}, {12, 2}, {12, 4}, {13, 3}, {12, 0}, {160, 40}}) {
      const Array x = counting({kHeight, width});
      Values expected;
      for (int64_t i = -8; i < 248; ++i)
        for (int64_t within = 0; within < 4; ++within) {
          const int64_t row = floorDivide(i, count), column = floorModulo(i, count) * 4 + within;
          const bool isInside = row >= 0 && row < kHeight && column < width;
          expected.push_back(isInside ? x[row * width + column] : -1);
        }
      EXPECT_EQ(run(module, "k", {{"x", x, layout}, {"count", count}}).at("y").values(), expected)
          << width << " wide, cut in " << count;
    }
}

/// The tiles lie within a row, end with one, or run on into the next. The first is before row 0.
TEST(FlatIndex, TilesMayKeepToOneRow) {
  const Module module = Module::fromString(R"(
kernel k(x: i32[H, N], out y: i32[H, N], count: u16):
    schedule(warps=2)
    grid(16)
    i = (program_id(0) - 1) * 256 + arange(256)[:, None]
    row, columns = i // i64(count), i % i64(count) * 4 + arange(4)[None, :]
    store(y[row, columns], load(x[row, columns]) + i32(i))
)");
  constexpr int64_t kHeight = 5, kWidth = 2032;
  const Array x = counting({kHeight, kWidth});
  for (const Layout layout : {Layout::Contiguous, Layout::Padded})
    for (const int64_t count : {508, 511, 512}) {
      Values expected = x.values();
      for (int64_t at = 0; at < kHeight * kWidth; ++at) {
        const int64_t number = at / kWidth * count + at % kWidth / 4;
        expected[at] += static_cast<double>(number);
      }
      EXPECT_EQ(run(module, "k", {{"x", x, layout}, {"count", count}}).at("y").values(), expected)
          << "cut in " << count;
    }
}

/// The rows are out of line. The matrices start aligned only where they are 16 rows high.
TEST(FlatIndex, ServesEachMatrixOfAStack) {
  const Module module = Module::fromString(R"(
kernel k(x: i32[E, H, N], out y: u8[E, H, N]):
    schedule(warps=1)
    grid(E)
    i = arange(512)
    store(y[program_id(0), i // N, i % N], u8(load(x[program_id(0), i // N, i % N])))
)");
  for (const Layout layout : {Layout::Contiguous, Layout::Padded})
    for (const int64_t height : {16, 12, 5}) {
      const Array x = counting({3, height, 5});
      EXPECT_EQ(run(module, "k", {{"x", x, layout}}, {.checked = true}).at("y").values(),
                x.values())
          << height << " high";
    }
}

TEST(FlatIndex, KeepsTheOrderOfAccessesThroughEitherView) {
  const Module module = Module::fromString(R"(
kernel k(inout x: i32[H, N], out first: i32[64]):
    schedule(warps=4)
    grid(1)
    i = arange(1024)
    v = load(x[i // N, i % N])
    back = H * N - 1 - i
    store(x[back // N, back % N], v)
    store(first[arange(64)], load(x[arange(64), 0]))
)");
  for (const Layout layout : {Layout::Contiguous, Layout::Padded}) {
    const Array x = counting({64, 13});
    const Outputs outputs = run(module, "k", {{"x", x, layout}}, {.checked = true});
    Values reversed = x.values();
    std::ranges::reverse(reversed);
    EXPECT_EQ(outputs.at("x").values(), reversed);
    EXPECT_EQ(outputs.at("first").values(), outputs.at("x").slice(1, 0, 1).values());
  }
}

/// A thread divides its first number, and steps to the others.
TEST(FlatIndex, DividesByAnyWidthFromAnyStart) {
  const Module module = Module::fromString(R"(
kernel k(out y: i64[2, 512], start: i32, width: u32):
    schedule(warps=1)
    grid(1)
    at = arange(512)
    i = i64(start) * 3 + 65 * at
    store(y[0, at], i // i64(width))
    store(y[1, at], i % i64(width))
)");
  for (const int64_t width : {0U, 1U, 2U, 7U, 577U, 29315U, 29316U, 29317U, 100003U, 4294967295U})
    for (const int64_t start : {0, -5000, 33000, 1431650000, INT32_MIN}) {
      Values expected(1024);
      for (int64_t at = 0; at < 512; ++at) {
        expected[at] = static_cast<double>(floorDivide(start * 3 + 65 * at, width));
        expected[512 + at] = static_cast<double>(floorModulo(start * 3 + 65 * at, width));
      }
      EXPECT_EQ(run(module, "k", {{"start", start}, {"width", width}}).at("y").values(), expected)
          << "from " << start << " by " << width;
    }
}

} // namespace
} // namespace kiln::test
