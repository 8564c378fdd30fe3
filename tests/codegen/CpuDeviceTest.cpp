// What a host program may do around a launch on the CPU.

#include <kiln/kiln.h>

#include <gmock/gmock.h>

#include <cfenv>
#include <thread>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace kiln::test {
namespace {

constexpr size_t kRows = 4096; // Enough work to start helpers.

/// Each row sums 256 thirds of `x`, which takes shuffles and a barrier.
std::vector<float> sumOfThirds(float x) {
  static const Kernel kKernel = Module::fromString(R"(
kernel thirds(out y: f32[M], x: f32):
    schedule(warps=4)
    grid(M)
    store(y[program_id(0)], sum((f32(arange(256) // 256) + x) / 3.0))
)")
                                    .kernel();
  std::vector<float> y(kRows);
  kKernel.launch({Tensor(y.data(), {kRows}), x});
  return y;
}

TEST(CpuDevice, IgnoresAndRestoresTheCallersRounding) {
  sumOfThirds(0);
  std::fesetround(FE_DOWNWARD);
  const std::vector<float> y = sumOfThirds(1);
  EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(y, testing::Each(0x1.555556p6F));
}

#ifdef __SSE__
TEST(CpuDevice, KeepsSubnormalsWhenTheCallerFlushesThem) {
  constexpr unsigned kFlushBoth = 0x8040;
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | kFlushBoth);
  const std::vector<float> y = sumOfThirds(0x1.8p-126F);
  EXPECT_EQ(_mm_getcsr() & kFlushBoth, kFlushBoth);
  _mm_setcsr(mode);
  EXPECT_THAT(y, testing::Each(0x1p-119F));
}
#endif

TEST(CpuDevice, RunsLaunchesSideBySide) {
  std::vector<std::jthread> threads;
  for (float third : {1.0F, 2.0F, 3.0F, 4.0F})
    threads.emplace_back(
        [third] { EXPECT_THAT(sumOfThirds(3 * third), testing::Each(256 * third)); });
}

TEST(CpuDevice, RepeatsTheOrderOfAProgramsAtomics) {
  const Kernel kernel = Module::fromString(R"(
kernel k(inout y: f32[M]):
    schedule(warps=4)
    grid(M)
    i = arange(256)
    unordered_add(y[program_id(0) + 0 * i], 1.0 / f32(i + 1))
)")
                            .kernel();
  std::vector<float> first(kRows), second(kRows);
  kernel.launch({Tensor(first.data(), {kRows})});
  kernel.launch({Tensor(second.data(), {kRows})});
  EXPECT_EQ(first, second);
  // Every program adds the same terms, so only their order can set two apart.
  EXPECT_THAT(first, testing::Contains(testing::Ne(first[0])));
}

TEST(CpuDevice, RunsAfterAFork) {
  const std::vector<float> before = sumOfThirds(3);
  EXPECT_EXIT(std::_Exit(sumOfThirds(3) == before ? 0 : 1), testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace kiln::test
