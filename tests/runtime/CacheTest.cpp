// The caches' counts, bounds and log, and what a cached launch costs in memory.
#include "tests/runtime/Support.h"

#include <malloc.h>

namespace {
thread_local size_t allocations = 0;
} // namespace

// All of `operator new`, and LLVM's containers, come through here.
extern "C" void *__libc_malloc(size_t); // NOLINT(bugprone-reserved-identifier): glibc's own name.
extern "C" KILN_API void *malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

class CacheTest : public RuntimeTest {
protected:
  void launch(int64_t rows, double offset = 0) const {
    scale.launch({input.view({rows, 32}), output.view({rows, 32}), {"OFFSET", offset}});
  }

  Array<float> input{ramp(256)};
  Array<float> output{256};
};

TEST_F(CacheTest, CountsEachLevel) {
  for (int64_t rows : {1, 2, 3, 1, 2})
    launch(rows);
  const CacheStatistics now = cacheStatistics();
  EXPECT_EQ(compiles(), 1);
  EXPECT_EQ(now.memoryHits - start.memoryHits, 2);
  EXPECT_EQ(now.planHits - start.planHits, 2);
  EXPECT_EQ(now.variants, 1);
}

TEST_F(CacheTest, KeepsThePlansOfManyShapes) {
  const Array<float> memory(16 * 600);
  for (int round = 0; round < 2; ++round)
    for (int64_t width = 16; width <= 16 * 600; width += 16)
      scale.launch({memory.view({1, width}), memory.view({1, width}), {"BLOCK", 1024}});
  EXPECT_GT(cacheStatistics().planHits - start.planHits, 570);
}

TEST_F(CacheTest, TellsApartCallsWithVeryManyArguments) {
  std::string source = "kernel last(out y: f32[]";
  std::vector<Argument> arguments = {output.view({})};
  for (int i = 0; i < 60; ++i) {
    source += ", x" + std::to_string(i) + ": f32[N]";
    arguments.emplace_back("x" + std::to_string(i), input.view({2}));
  }
  const Kernel last = kernelFrom(source + "):\n    grid(1)\n    store(y[()], load(x59[1]))\n");
  for (int stride : {3, 5, 3}) {
    arguments.back() = {"x59", input.view({2}, {stride})};
    last.launch(arguments);
    EXPECT_EQ(output.read()[0], stride);
  }
  EXPECT_EQ(cacheStatistics().planHits - start.planHits, 1);
}

TEST_F(CacheTest, LogsEachCompileWithItsReason) {
  setenv("KILN_LOG", "compile", 1);
  ::testing::internal::CaptureStderr();
  launch(1);
  launch(2);
  launch(2, 0.5);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::MatchesRegex(
                  "kiln: compiled [^ ]*scale for cpu in [0-9.]+ ms: first use\n"
                  "kiln: compiled [^ ]*scale for cpu in [0-9.]+ ms: now OFFSET = 0.5\n"));
}

TEST_F(CacheTest, NamesTheFieldOfTheScheduleThatDiffers) {
  scale = kernelFrom(kScaleSource, {.warps = 2});
  launch(1);
  scale = kernelFrom(kScaleSource, {.warps = 2, .unroll = 4});
  setenv("KILN_LOG", "compile", 1);
  ::testing::internal::CaptureStderr();
  launch(1);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::EndsWith("ms: now unroll = 4\n"));
}

TEST_F(CacheTest, EvictsTheLeastRecentlyUsedCodeFromMemory) {
  setenv("KILN_CACHE_VARIANTS", "2", 1);
  for (double offset : {0, 1, 0, 2, 0})
    launch(8, offset);
  EXPECT_EQ(cacheStatistics().variants, 2);
  EXPECT_EQ(cacheStatistics().evictions - start.evictions, 1);
  EXPECT_EQ(diskHits(), 0);
  launch(8, 1);
  EXPECT_EQ(diskHits(), 1);
  EXPECT_EQ(compiles(), 3);
  EXPECT_EQ(output.read(), ramp(256, 2, 1));
}

TEST_F(CacheTest, TrimsAndClearsOnlyItsOwnFiles) {
  setenv("KILN_CACHE_MIB", "1", 1);
  launch(1);
  const fs::path old = fs::directory_iterator(cacheFolder)->path();
  fs::resize_file(old, 1 << 20);
  fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(1));
  const std::string notes = writeFile("cache/notes.txt", "not Kiln's");

  launch(1, 1);
  EXPECT_FALSE(fs::exists(old));
  const CacheInfo info = cacheInfo();
  EXPECT_EQ(info.folder, cacheFolder);
  EXPECT_EQ(info.entries, 1);
  EXPECT_EQ(info.byteLimit, 1 << 20);
  clearCache();
  EXPECT_EQ(cacheInfo().entries, 0);
  EXPECT_TRUE(fs::exists(notes));
}

TEST_F(CacheTest, FindsItsFolderInTheEnvironment) {
  setenv("KILN_CACHE_DIR", "", 1);
  EXPECT_EQ(cacheInfo().folder, "");
  unsetenv("KILN_CACHE_DIR");
  setenv("XDG_CACHE_HOME", folder.c_str(), 1);
  EXPECT_EQ(cacheInfo().folder, folder / "kiln");
}

TEST_F(CacheTest, KnownShapesAndPreparedCodeDoNotAllocate) {
  launch(1);
  const Prepared prepared = scale.prepare({input.view({1, 32}), output.view({1, 32})});
  ASSERT_GT(allocations, 0);
  const size_t before = allocations;
  launch(1);
  prepared.launch();
  prepared.launch({input.view({1, 16}), output.view({1, 16}), 3.0});
  EXPECT_EQ(allocations, before);
}

TEST_F(CacheTest, PreparedCodeEvaluatesFormulasWithoutAllocating) {
  const Prepared prepared =
      kernelFrom("kernel k(x: f32[M, V], out y: f32[2 * M], n: i64 = M, const B = next_pow2(V)):\n"
                 "    schedule(warps=1)\n"
                 "    grid(1)\n"
                 "    store(y[2 * M - 1], f32(n * B))\n")
          .prepare({input.view({1, 5}), output.view({2})});
  prepared.launch();
  const size_t before = allocations;
  prepared.launch({input.view({3, 7}), output.view({6})});
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(output.read()[5], 3 * 8);
}

TEST_F(CacheTest, MemoryStaysFlatOverAMillionLaunches) {
  const Kernel count = kernelFrom("kernel count(x: f32[M, V], inout total: i64[]):\n"
                                  "    schedule(warps=1)\n"
                                  "    grid(1)\n"
                                  "    store(total[()], load(total[()]) + M)\n");
  int64_t total = 0;
  auto heapAfter = [&](int64_t firstRows, int64_t lastRows) {
    for (int64_t rows = firstRows; rows <= lastRows; ++rows)
      for (int repeat = 0; repeat < 10; ++repeat)
        count.launch({input.view({rows, 4}, {0, 1}), Tensor(&total, {})});
    const struct mallinfo2 heap = mallinfo2();
    return static_cast<double>(heap.uordblks + heap.hblkhd);
  };
  const double early = heapAfter(1, 20000);
  EXPECT_NEAR(heapAfter(20001, 100000), early, 64 << 10);
  EXPECT_EQ(total, int64_t{10} * 100000 * 100001 / 2);
  EXPECT_EQ(compiles(), 1);
}

} // namespace
} // namespace kiln::test
