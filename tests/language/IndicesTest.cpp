// Index arithmetic that the compiler reasons about, and so does not compute as it is written.

#include "tests/language/Snippet.h"

#include <numeric>

namespace kiln::test {
namespace {

TEST(Indices, DivideByATileThatOnlyItsRangeShowsToBeConstant) {
  Module module = Module::fromString(R"(
kernel k(out y: i64[256]):
    grid(1)
    i = arange(256)
    store(y[i], i % minimum((i + 1) * 8, 8))
)");
  Values expected;
  for (int i = 0; i < 256; ++i)
    expected.push_back(i % 8);
  for (int warps : {1, 4})
    EXPECT_EQ(run(module, "k", {}, {.warps = warps}).at("y").values(), expected) << warps;
}

// A thread compares its indices with one bound in 32 bits.
TEST(Indices, CompareWithABoundAtAnyDistance) {
  Module module = Module::fromString(R"(
kernel k(start: i64[N], bound: i64[N], out y: u8[N, 256], const STEP: i64):
    grid(N)
    p = program_id(0)
    i, n = (load(start[p]) >> 2) + arange(256) * STEP, load(bound[p])
    store(y[p, arange(256)], u8(i < n) | u8(i <= n) << 1 | u8(i > n) << 2 | u8(i >= n) << 3 |
                             u8(i == n) << 4 | u8(i != n) << 5)
)");
  for (int64_t step : {1, -3, 1 << 22}) {
    Array starts(DType::I64, {0}), bounds(DType::I64, {0});
    Values expected;
    const auto add = [&](int64_t start, int64_t n) {
      starts.bits.push_back(start);
      bounds.bits.push_back(n);
      for (int64_t lane = 0; lane < 256; ++lane) {
        const int64_t i = (start >> 2) + lane * step;
        expected.push_back((i < n) + 2 * (i <= n) + 4 * (i > n) + 8 * (i >= n) + 16 * (i == n) +
                           32 * (i != n));
      }
    };
    for (int64_t start : {INT64_MIN, int64_t{-40}, int64_t{0}, INT64_MAX}) {
      add(start, INT64_MIN);
      add(start, INT64_MAX);
      for (int64_t lane : {-1, 0, 1, 7, 8, 100, 255, 256})
        for (int64_t halfTurns : {-2, -1, 0, 1, 2})
          add(start, (start >> 2) + lane * step + halfTurns * (int64_t{1} << 31));
    }
    starts.shape = bounds.shape = {std::ssize(starts.bits)};
    Outputs outputs =
        run(module, "k", {{"start", starts}, {"bound", bounds}, {"STEP", step}}, {.warps = 1});
    EXPECT_TRUE(outputs.at("y").values() == expected) << step;
  }
}

TEST(Indices, FollowAnUnsignedLoopAcrossTheSignBitInAnySchedule) {
  Module module = Module::fromString(R"(
kernel k(x: i32[N], out y: i32[N], first: u64):
    grid(1)
    for at in range(first, first + u64(N), 64):
        i = i64(u64(at) - first) + arange(64)
        store(y[i], load(x[i]))
)");
  std::vector<int32_t> x(7 * 64 - 5);
  std::iota(x.begin(), x.end(), 1);
  for (int unroll : {1, 4})
    for (bool prefetch : {false, true}) {
      Kernel kernel = module.kernel("k", {.unroll = unroll, .prefetch = prefetch});
      for (uint64_t first : {(uint64_t{1} << 63) - 100, UINT64_MAX - x.size()}) {
        std::vector<int32_t> y(x.size());
        kernel.launch({Tensor(x.data(), DType::I32, {x.size()}),
                       Tensor(y.data(), DType::I32, {y.size()}), first});
        EXPECT_TRUE(y == x) << first << " at unroll " << unroll << ", prefetch " << prefetch;
      }
    }
}

} // namespace
} // namespace kiln::test
