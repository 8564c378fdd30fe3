// Spread loops, which must give one result however a launch shares them out.

#include "tests/language/Snippet.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace kiln::test {
namespace {

using testing::HasSubstr;

constexpr int64_t kWays = 128;

/// The launch's own choice, one team, teams in a block, in a cluster and in both, and shared
/// blocks.
constexpr std::array kSchedules = {"",
                                   "warps=1, cluster=1, pack=1",
                                   "warps=4, cluster=1",
                                   "warps=1, cluster=4",
                                   "warps=32, cluster=8, stages=2",
                                   "pack=4"};

Values counting(int64_t count, int64_t period) {
  Values values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(static_cast<double>(i * 7 % period));
  return values;
}

/// Runs a kernel checked, and then at each schedule.
void expectAtEverySchedule(const char *source, const Call &call,
                           const std::map<std::string, Values> &expected, How how = {}) {
  const Module module = Module::fromString(source);
  const auto expectUnder = [&](const How &way) {
    const Outputs outputs = run(module, "", call, way);
    for (const auto &[name, values] : expected)
      EXPECT_TRUE(near(outputs.at(name).values(), values, 0)) << name << " at " << way.schedule;
  };
  for (const char *schedule : kSchedules) {
    how.schedule = schedule;
    expectUnder(how);
  }
  how.checked = true;
  expectUnder(how);
}

TEST(Spread, EachWayFoldsItsOwnIterationsInOrder) {
  constexpr const char *kSource = R"(
kernel k(bounds: i64[P, 3], out folds: u32[P, 128], out seen: bool[P, 128]):
    grid(P)
    p = program_id(0)
    fold, has_run = u32(p), False
    for i in spread(load(bounds[p, 0]), load(bounds[p, 1]), load(bounds[p, 2])):
        if i % 5 == 0:
            continue
        fold, has_run = fold * 3 + u32(i), True
    store(folds[p, arange(128)], fold)
    store(seen[p, arange(128)], has_run)
)";
  const std::vector<std::array<int64_t, 3>> cases = {{0, 0, 1},   {0, 1, 1},     {-9, 700, 2},
                                                     {3, 131, 1}, {400, -1, -1}, {5, 9, 0}};
  Values bounds, folds, seen;
  for (uint32_t p = 0; p < cases.size(); ++p) {
    const auto [start, stop, step] = cases[p];
    bounds.insert(bounds.end(), cases[p].begin(), cases[p].end());
    std::vector<uint32_t> ways(kWays, p);
    Values hasRun(kWays, 0);
    for (int64_t i = start, n = 0; step > 0 ? i < stop : step < 0 && i > stop; i += step, ++n)
      if (i % 5 != 0) {
        ways[n % kWays] = ways[n % kWays] * 3 + i;
        hasRun[n % kWays] = 1;
      }
    folds.insert(folds.end(), ways.begin(), ways.end());
    seen.insert(seen.end(), hasRun.begin(), hasRun.end());
  }
  expectAtEverySchedule(kSource, {{"bounds", Array(DType::I64, {std::ssize(cases), 3}, bounds)}},
                        {{"folds", folds}, {"seen", seen}});
}

TEST(Spread, TheCodeAroundTakesEffectOnceAndInOrder) {
  // Each loop reads what other iterations of the one before it wrote.
  constexpr const char *kSource = R"(
kernel k(inout x: i32[P, N], inout y: i32[P, N], inout calls: i32[P]):
    grid(P)
    p = program_id(0)
    atomic_add(calls[p], 1)
    for _ in range(2):
        store(x[p, 0], load(x[p, N - 1]) + 100)
        for start in spread(0, N, 64):
            i = start + arange(64)
            store(y[p, i], load(x[p, N - 1 - i]) + 1)
        for start in spread(0, N, 32):
            i = start + arange(32)
            store(x[p, i], 2 * load(y[p, i]))
)";
  constexpr int64_t kPrograms = 5, kWidth = 700;
  const Values before = counting(kPrograms * kWidth, 31);
  Values x = before, y = before;
  for (int64_t row = 0; row < kPrograms * kWidth; row += kWidth)
    for (int repeat = 0; repeat < 2; ++repeat) {
      x[row] = x[row + kWidth - 1] + 100;
      for (int64_t i = 0; i < kWidth; ++i)
        y[row + i] = x[row + kWidth - 1 - i] + 1;
      for (int64_t i = 0; i < kWidth; ++i)
        x[row + i] = 2 * y[row + i];
    }
  const Array given(DType::I32, {kPrograms, kWidth}, before);
  expectAtEverySchedule(
      kSource,
      {{"x", given}, {"y", given}, {"calls", Array(DType::I32, {kPrograms}, Values(5, 0))}},
      {{"x", x}, {"y", y}, {"calls", Values(kPrograms, 1)}});
}

TEST(Spread, ASecondPassSeesTheRowKeptOrNot) {
  // A tile of 4,096 takes a team of several warps, and one warp has room for only part of the row.
  constexpr const char *kSource = R"(
kernel k(x: i32[P, N], out y: i32[P, N], const TILE: i64):
    inplace(y, x)
    grid(P)
    p, total = program_id(0), i32(0)
    for start in spread(0, N, TILE):
        total += sum(load(x[p, start + arange(TILE)]))
    for start in spread(0, N, TILE):
        i = start + arange(TILE)
        store(y[p, i], sum(total) - load(x[p, i]))
)";
  constexpr int64_t kPrograms = 2, kWidth = 40'001;
  const Values x = counting(kPrograms * kWidth, 101);
  Values y;
  for (auto row = x.begin(); row != x.end(); row += kWidth) {
    const double total = std::accumulate(row, row + kWidth, 0.0);
    std::transform(row, row + kWidth, std::back_inserter(y), [&](double v) { return total - v; });
  }
  for (int64_t tile : {256, 4096})
    expectAtEverySchedule(kSource,
                          {{"x", Array(DType::I32, {kPrograms, kWidth}, x)}, {"TILE", tile}},
                          {{"y", y}}, {.inPlace = {{"y", "x"}}});
}

TEST(Spread, ASecondPassSeesWhatWasStoredSinceTheFirst) {
  constexpr const char *kSource = R"(
kernel k(inout x: i32[N], out y: i32[N]):
    grid(1)
    for start in spread(0, N, 32):
        i = start + arange(32)
        store(x[i], load(x[i]) + 1)
    for start in spread(0, N, 32):
        i = start + arange(32)
        store(y[i], load(x[i]))
)";
  expectAtEverySchedule(kSource, {{"x", Array(DType::I32, {300}, Values(300, 4))}},
                        {{"y", Values(300, 5)}});
}

TEST(Spread, ProgramsOfOneWarpShareABlockWhateverTheirPaths) {
  constexpr const char *kSource = R"(
kernel k(inout y: i32[A, B, 32]):
    schedule(warps=1)
    grid(A, B)
    a, b, i = program_id(0), program_id(1), arange(32)
    for _ in range(a + b):
        store(y[a, b, i], load(y[a, b, 31 - i]) + i32(i))
)";
  // Two trips add 31 to each element.
  Values y;
  for (int a = 0; a < 3; ++a)
    for (int b = 0; b < 5; ++b)
      for (int i = 0; i < 32; ++i) {
        const int expected = (a + b) / 2 * 31 + (a + b) % 2 * i;
        y.push_back(expected);
      }
  const Array zeros(DType::I32, {3, 5, 32}, Values(y.size(), 0));
  for (const char *schedule : {"", "pack=2", "pack=64"})
    EXPECT_EQ(runSource(kSource, {{"y", zeros}}, {.schedule = schedule}).at("y").values(), y);
}

// On a GPU, a kernel with teams has its own way to divide and to take roots.
TEST(Spread, TheCodeAroundDividesAndTakesRootsExactly) {
  constexpr const char *kSource = R"(
kernel k(a: f32[N], b: f32[N], out quotient: f32[N], out root: f32[N]):
    grid(cdiv(N, 128))
    first = 0
    for start in spread(1):
        first = program_id(0) * 128
    i = max(first) + arange(128)
    store(quotient[i], load(a[i]) / load(b[i]))
    store(root[i], sqrt(load(a[i])))
)";
  Array a(DType::F32, {0}), b(DType::F32, {0});
  const auto add = [&](uint32_t numerator, uint32_t divisor) {
    a.bits.push_back(numerator);
    b.bits.push_back(divisor);
  };
  // Zeros, subnormals whose halves are ties, 1, 2, 3, the largest number, infinities and NaN.
  constexpr std::array<uint32_t, 13> kEdges = {
      0,          0x80000000, 1,          3,          0x007FFFFF, 0x3F800000, 0x40000000,
      0xC0400000, 0x3FFFFFFF, 0x7F7FFFFF, 0x7F800000, 0xFF800000, 0x7FC00000};
  for (uint32_t numerator : kEdges)
    for (uint32_t divisor : kEdges)
      add(numerator, divisor);
  for (uint32_t i = 0; i < (cudaDeviceCount() ? 1 << 20 : 1 << 10); ++i)
    add(i * 0x9E3779B9U, i * i * 0x85EBCA6BU);
  a.shape = b.shape = {std::ssize(a.bits)};

  Array quotient = a, root = a;
  for (size_t i = 0; i < a.bits.size(); ++i) {
    quotient.set(i, static_cast<float>(a[i]) / static_cast<float>(b[i]));
    root.set(i, std::sqrt(static_cast<float>(a[i])));
  }
  const Outputs outputs = runSource(kSource, {{"a", a}, {"b", b}});
  EXPECT_TRUE(sameBits(outputs.at("quotient"), quotient));
  EXPECT_TRUE(sameBits(outputs.at("root"), root));
}

TEST(Spread, ACheckedRunFindsIterationsThatRace) {
  const Kernel kernel = Module::fromString(R"(
kernel k(inout y: i32[N], overlap: i64):
    grid(1)
    for start in spread(0, N, 32 - overlap):
        store(y[start + arange(32)], 1)
    for start in spread(0, N, 16):
        store(y[start + arange(16)], 2)
)")
                            .kernel();
  std::vector<int32_t> y(100);
  const Tensor tensor(y.data(), {100});
  EXPECT_THAT(kernel.launchChecked({tensor, 0}), testing::IsEmpty());
  EXPECT_THAT([&] { kernel.launchChecked({tensor, 1}); },
              testing::ThrowsMessage<Error>(testing::AllOf(
                  HasSubstr("this store of y[31] races with the store"),
                  testing::ContainsRegex("by iteration [01] of the same 'spread' loop"))));
}

} // namespace
} // namespace kiln::test
