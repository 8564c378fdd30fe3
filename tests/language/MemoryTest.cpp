// Loads, stores and atomics.

#include "tests/language/Snippet.h"

#include <numeric>

namespace kiln::test {
namespace {

TEST(Load, GivesOtherWhereMaskedOrOutOfRange) {
  Outputs outputs =
      runSource(R"(
kernel k(x: bf16[N], fill: bf16[], out y: bf16[5, 8]):
    grid(1)
    i = arange(8)
    store(y[0, i], load(x[i - 2]))
    store(y[1, i], load(x[i8(i) - 2], other=-inf, cache="stream"))
    store(y[2, i], load(x[u64(i - 2)], mask=i % 2 == 0, other=load(fill[()])), cache="stream")
    store(y[3, i], load(x[1], mask=i < 3, other=bf16(i)))
    store(y[(4, i)], load(x[i], mask=False, other=7))
)",
                {{"x", list(DType::BF16, {10, 20, 30})}, {"fill", Array(DType::BF16, {}, {5})}},
                {.checked = true});
  const Array &y = outputs.at("y");
  EXPECT_EQ(y.row(0), Values({0, 0, 10, 20, 30, 0, 0, 0}));
  EXPECT_EQ(y.row(1), Values({-kInf, -kInf, 10, 20, 30, -kInf, -kInf, -kInf}));
  EXPECT_EQ(y.row(2), Values({5, 5, 10, 5, 30, 5, 5, 5}));
  EXPECT_EQ(y.row(3), Values({20, 20, 20, 3, 4, 5, 6, 7}));
  EXPECT_EQ(y.row(4), Values(8, 7));
}

/// Past 65,535 on a later axis the launch is flat, and each program must find its own place.
TEST(Store, ReachesEachPlaceOfATallGrid) {
  const std::string source = R"(
kernel k(out y: i64[Z, Y, 2]):
    grid(2, Y, Z)
    i, j, k = program_id(0), program_id(1), program_id(2)
    store(y[k, j, i], (k * Y + j) * 2 + i)
)";
  for (const auto &[height, depth] : {std::pair{65535, 2}, {65536, 2}, {2, 65535}, {2, 65536}}) {
    Values expected(size_t{2} * height * depth);
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_TRUE(runSource(source, {{"Y", height}, {"Z", depth}}).at("y").values() == expected)
        << height << " by " << depth;
  }
}

/// A thread tests its several indices against one bound in 32 bits, which must not show.
TEST(Mask, ComparesIndicesWithAnyBound) {
  const std::string source = R"(
kernel k(out y: bool[6, 256], start: i32, bound: i64):
    schedule(warps=1)
    grid(1)
    at = arange(256)
    i = i64(start) + 3 * at
    outcomes = (i < bound, i <= bound, i > bound, i >= bound, i == bound, i != bound)
    for row in unroll(6):
        store(y[row, at], outcomes[row])
)";
  constexpr int64_t kFar = int64_t{1} << 32;
  for (const int64_t start : {INT32_MIN, -5, INT32_MAX})
    for (const int64_t bound : {INT64_MIN, start - kFar, start - 1, start, start + 9, start + 764,
                                start + 765, start + 766, start + kFar + 9, INT64_MAX}) {
      Values expected(size_t{6} * 256);
      for (int64_t at = 0, i = start; at < 256; ++at, i += 3) {
        int64_t row = 0;
        for (const bool holds : {i<bound, i <= bound, i> bound, i >= bound, i == bound, i != bound})
          expected[256 * row++ + at] = holds;
      }
      EXPECT_EQ(runSource(source, {{"start", start}, {"bound", bound}}).at("y").values(), expected)
          << start << " against " << bound;
    }
}

TEST(Load, WrapsAroundAnAxisOfAnyExtent) {
  const std::string source = R"(
kernel k(x: i32[N], out y: i32[2, 64]):
    grid(1)
    i = arange(64) - 16
    store(y[0, i + 16], load(x[i % N], other=-1))
    store(y[1, i + 16], i32(i % N))
)";
  for (const int64_t extent : {0, 5, 16, 48}) {
    Values rising(extent), loaded, wrapped;
    std::iota(rising.begin(), rising.end(), 100);
    for (int64_t i = -16; i < 48; ++i) {
      wrapped.push_back(extent ? static_cast<double>((i + 16 * extent) % extent) : 0);
      loaded.push_back(extent ? 100 + wrapped.back() : -1);
    }
    const Outputs outputs = runSource(source, {{"x", list(DType::I32, rising)}}, {.checked = true});
    EXPECT_EQ(outputs.at("y").row(0), loaded) << extent;
    EXPECT_EQ(outputs.at("y").row(1), wrapped) << extent;
  }
}

TEST(Accesses, TakeEffectInStatementOrder) {
  const std::string source = R"(
kernel k(x: i32[256], out y: i32[256], out z: i32[256]):
    inplace(y, x)
    grid(1)
    i = arange(256)
    store(y[255 - i], load(x[i]))
    store(z[i], load(x[i]))
)";
  Values rising(256);
  std::iota(rising.begin(), rising.end(), 0);
  Call call = {{"x", list(DType::I32, rising)}};
  EXPECT_EQ(runSource(source, call, {.warps = 4}).at("z").values(), rising);
  EXPECT_EQ(runSource(source, call, {.warps = 4, .inPlace = {{"y", "x"}}}).at("z").values(),
            Values(rising.rbegin(), rising.rend()));
}

TEST(Atomics, CombineAcrossElementsAndPrograms) {
  Outputs outputs = runSource(R"(
kernel k(inout counts: u32[3], inout least: i64[], inout most: f32[2], inout total: f64[]):
    grid(5)
    i = program_id(0) * 64 + arange(64)
    atomic_add(counts[i % 4], 1, mask=i < 301)
    atomic_min(least[()], 7 - i)
    atomic_max(most[i % 2], -f32(i))
    unordered_add(total[()], f64(program_id(0)))
)",
                              {{"counts", list(DType::U32, {1000, 0, 0})},
                               {"least", Array(DType::I64, {})},
                               {"most", list(DType::F32, {5, -kInf})},
                               {"total", Array(DType::F64, {}, {0.5})}},
                              {.checked = true});
  EXPECT_EQ(outputs.at("counts").values(), Values({1076, 75, 75}));
  EXPECT_EQ(outputs.at("least")[0], -312);
  EXPECT_EQ(outputs.at("most").values(), Values({5, -1}));
  EXPECT_EQ(outputs.at("total")[0], 10.5);
}

} // namespace
} // namespace kiln::test
