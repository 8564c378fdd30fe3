// Many threads at once. The target `runtime_tsan_test` runs these under ThreadSanitizer.
#include "tests/runtime/Support.h"

#include <latch>
#include <thread>

namespace kiln::test {
namespace {

constexpr int kThreads = 16;

template <typename Work>
void onEachThread(Work work) {
  std::latch ready(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    threads.emplace_back([&, thread] {
      ready.arrive_and_wait();
      work(thread);
    });
}

using ThreadsTest = DeviceTest;

TEST_P(ThreadsTest, ShareOneCompile) {
  onEachThread([&](int thread) {
    const int64_t rows = thread + 1;
    const Array<float> x(ramp(32 * rows), device);
    scale.launch({x.view({rows, 32}), x.view({rows, 32})});
    EXPECT_EQ(x.read(), ramp(32 * rows, 2));
  });
  EXPECT_EQ(compiles(), 1);
}

TEST_P(ThreadsTest, LaunchMixedShapesWhileCodeIsEvicted) {
  setenv("KILN_CACHE_VARIANTS", "2", 1);
  const Array<float> x(ramp(512), device);
  const Prepared prepared = scale.prepare({x.view({1, 32}), x.view({1, 32})});
  onEachThread([&](int thread) {
    for (int step = 0; step < 24; ++step) {
      const int64_t width = std::array{32, 33, 36, 64}[(thread + step / 3) % 4];
      const Shape shape(1 + (7 * thread + step) % 8, width);
      const Array<float> y(shape.elements(), device);
      if (width == 64)
        prepared.launch({x.view(shape), y.view(shape), step + 1});
      else
        scale.launch({x.view(shape), y.view(shape), step + 1});
      ASSERT_EQ(y.read(), ramp(shape.elements(), static_cast<float>(step + 1)));
      if (thread == 0 && step == 12)
        clearCache();
    }
  });
  EXPECT_GT(cacheStatistics().evictions, start.evictions);
}

TEST_P(ThreadsTest, ACompileHoldsUpNoOtherKernel) {
  const Array<float> x(ramp(32), device);
  const Array<float> y(32, device);
  scale.launch({x.view({1, 32}), y.view({1, 32})});

  // The other thread's compile cannot end while its log line waits for stderr.
  setenv("KILN_LOG", "compile", 1);
  flockfile(stderr);
  std::jthread compiler([&] { scale.prepare({x.view({1, 32}), y.view({1, 32}), {"BLOCK", 64}}); });
  while (compiles() < 2)
    std::this_thread::yield();
  scale.launch({x.view({1, 32}), y.view({1, 32})});
  scale.launch({x.view({2, 16}), y.view({2, 16}), 3});
  scale.launch({x.view({1, 31}), y.view({1, 31}), 3});
  funlockfile(stderr);
  EXPECT_EQ(y.read(), ramp(32, 3));
}

KILN_ON_EACH_DEVICE(ThreadsTest);

} // namespace
} // namespace kiln::test
