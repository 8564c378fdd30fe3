// Kernels that lowering rewrites for speed: packed programs, prefetched loops and skipped padding.

#include "tests/language/Snippet.h"

#include <numeric>

namespace kiln::test {
namespace {

/// Runs `source` with `schedule` in the place of its one `SCHEDULE`.
Outputs runWith(const std::string &schedule, std::string source, const Call &call) {
  constexpr std::string_view kMark = "SCHEDULE";
  return runSource(source.replace(source.find(kMark), kMark.size(), schedule), call);
}

/// Small whole numbers, whose sums are exact in any order.
Array pattern(DType dtype, const std::vector<int64_t> &shape) {
  Array array(dtype, shape);
  for (size_t i = 0; i < array.bits.size(); ++i)
    array.set(i, static_cast<double>(i * 37 % 23) - 11);
  return array;
}

TEST(Pack, RunsEachPlaceOfAGridOnce) {
  const std::string source = R"(
kernel k(inout y: i64[X, Z, Y], inout count: i32[]):
    schedule(SCHEDULE)
    grid(X, Y, Z)
    i, j, k = program_id(0), program_id(1), program_id(2)
    atomic_add(y[i, k, j], (i * num_programs(2) + k) * num_programs(1) + j)
    atomic_add(count[()], 1)
)";
  Values expected(size_t{3} * 7 * 5);
  std::iota(expected.begin(), expected.end(), 0);
  for (const char *schedule : {"pack=2", "pack=64"}) {
    const Outputs outputs = runWith(
        schedule, source, {{"y", Array(DType::I64, {3, 7, 5})}, {"count", Array(DType::I32, {})}});
    EXPECT_EQ(outputs.at("y").values(), expected) << schedule;
    EXPECT_EQ(outputs.at("count")[0], expected.size()) << schedule;
  }
}

TEST(Pack, KeepsEachProgramToItsOwnBranch) {
  const Outputs outputs = runWith("pack=4", R"(
kernel k(x: f32[M, 2], slots: i32[M], inout y: f32[M, 2]):
    schedule(SCHEDULE)
    grid(M)
    row, cols = program_id(0), arange(2)
    slot = load(slots[row])
    if slot < 0:
        return
    v = load(x[row, cols])
    if slot % 2 == 0:
        v = v + load(x[0, 1])
    else:
        store(y[slot, cols], -v)
        v = v + load(y[slot, 1 - cols])
    store(y[slot, cols], v)
)",
                                  {{"x", Array(DType::F32, {5, 2}, {1, 2, 3, 5, 7, 9, 4, 8, 6, 0})},
                                   {"slots", list(DType::I32, {4, 3, -1, 0, 1})},
                                   {"y", Array(DType::F32, {5, 2}, {99})}});
  EXPECT_EQ(outputs.at("y").values(), Values({6, 10, 6, -6, 99, 99, -2, 2, 3, 4}));
}

TEST(Pack, MovesElementsWithinEachProgramAlone) {
  const Outputs outputs =
      runWith("pack=8", R"(
kernel k(x: f32[M, 4], out y: f32[M, 4, 4], trips: i64):
    schedule(SCHEDULE)
    grid(M)
    row, i = program_id(0), arange(4)
    v = load(x[row, i])
    total = zeros([4], f32)
    for trip in range(trips):
        total += v * max(v)
    store(y[row, 0, i], total)
    store(y[row, 1, i], cumsum(v))
    store(y[row, 2, i], take(v, i64(v) % 4))
    store(y[row, 3, i], reshape(transpose(reshape(v, [1, 1, 2, 2])), [4]) + v[3])
)",
              {{"x", Array(DType::F32, {2, 4}, {1, 2, 3, 4, 8, 7, 6, 5})}, {"trips", 2}});
  const Array &y = outputs.at("y");
  EXPECT_EQ(y.row(0), Values({8, 16, 24, 32, 1, 3, 6, 10, 2, 3, 4, 1, 5, 7, 6, 8}));
  EXPECT_EQ(y.row(1), Values({128, 112, 96, 80, 8, 15, 21, 26, 8, 5, 6, 7, 13, 11, 12, 10}));
}

/// The manual's order for 16 elements is two runs of eight, each a balanced tree.
TEST(Pack, KeepsTheOrderOfASum) {
  const Array x = gaussian(DType::F32, {9, 16}, 100, 1);
  Values expected;
  for (int64_t row = 0; row < 9; ++row) {
    Values level = x.row(row);
    for (size_t count = 8; count > 0; count /= 2)
      for (size_t i = 0; i < count; ++i)
        level[i] = roundTo(DType::F32, level[2 * i] + level[2 * i + 1]);
    expected.push_back(level[0]);
  }
  const std::string source = R"(
kernel k(x: f32[M, 16], out y: f32[M]):
    schedule(SCHEDULE)
    grid(M)
    store(y[program_id(0)], sum(load(x[program_id(0), arange(16)])))
)";
  for (const char *schedule : {"pack=2", "warps=4, pack=32"})
    EXPECT_EQ(runWith(schedule, source, {{"x", x}}).at("y").values(), expected) << schedule;
}

TEST(Prefetch, RunsEachIterationOnceAndInOrder) {
  const std::string source = R"(
kernel k(x: i32[P, 4], pages: i32[P], out y: i32[4], first: i64, stop: i64):
    schedule(SCHEDULE)
    grid(1)
    digits = zeros([4], i32)
    for at in range(first, stop):
        digits = digits * 10 + load(x[load(pages[at - first]), arange(4)])
    store(y[arange(4)], digits)
)";
  Array x(DType::I32, {9, 4});
  for (size_t i = 0; i < x.bits.size(); ++i)
    x.set(i, static_cast<double>(i >> 2) + 1);
  const Array pages = list(DType::I32, {2, 0, 3, 8, 4, 1, 5, 7, 6});
  for (const char *schedule : {"stages=2", "stages=3", "stages=4", "unroll=2, stages=3"})
    for (const int64_t stop : {int64_t{3}, INT64_MAX}) {
      double expected = 0;
      for (int64_t trips = 0; trips < 9; expected = expected * 10 + pages[trips++] + 1) {
        const Call call{{"x", x}, {"pages", pages}, {"first", stop - trips}, {"stop", stop}};
        EXPECT_EQ(runWith(schedule, source, call).at("y").values(), Values(4, expected))
            << schedule << ", " << trips << " trips up to " << stop;
      }
    }
}

/// The widths lie on both sides of each bound between versions. Padding counts in the sum.
TEST(Padding, IsSkippedWithoutChangingAResult) {
  const std::string source = R"(
kernel k(x: f32[1, N], out y: f32[1, N]):
    schedule(SCHEDULE)
    grid(1)
    cols = arange(2048)
    v = load(x[0, cols], other=1.0)
    store(y[0, cols], v + sum(v * 2.0))
)";
  for (const int64_t width : {1023, 1024, 1025, 1040, 1279, 1280, 1281, 1296, 1536, 1537, 2048}) {
    const Array x = pattern(DType::F32, {1, width});
    Values expected = x.values();
    const double total = std::reduce(expected.begin(), expected.end(), 2048.0 - width);
    for (double &value : expected)
      value += 2 * total;
    EXPECT_EQ(runWith("warps=1", source, {{"x", x}}).at("y").values(), expected) << width;
  }
}

} // namespace
} // namespace kiln::test
