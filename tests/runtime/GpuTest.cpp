// Kiln among an engine's own contexts, streams, allocators and graphs. These need a GPU.
#include "tests/runtime/Fork.h"
#include "tests/runtime/Support.h"
#include "tools/benchmark/CudaDriver.h"

#include <bit>
#include <chrono>
#include <thread>

namespace kiln::test {
namespace {

CUcontext currentContext() {
  CUcontext context = nullptr;
  KILN_CU(cuCtxGetCurrent, &context);
  return context;
}

CUcontext createContext() {
  CUcontext context = nullptr;
#if CUDA_VERSION >= 13000
  KILN_CU(cuCtxCreate, &context, nullptr, 0, 0);
#else
  KILN_CU(cuCtxCreate, &context, 0, 0);
#endif
  return context;
}

constexpr size_t kSize = 128;
constexpr size_t kBytes = kSize * sizeof(float);

constexpr const char *kSlowSource = R"(
kernel slow(out y: f32[M, V], steps: i64):
    grid(1)
    total = 0.0
    for i in range(steps):
        total = total + 1.0
    store(y[0, 0], total)
)";

Tensor viewOf(CUdeviceptr address) {
  return {reinterpret_cast<float *>(address), {2, 64}, Device::cuda()};
}

class GpuTest : public RuntimeTest {
protected:
  void SetUp() override {
    if (cudaDeviceCount() == 0)
      GTEST_SKIP() << whyNoCuda();
    input.emplace(ramp(kSize), Device::cuda());
    output.emplace(kSize, Device::cuda());
    KILN_CU(cuDevicePrimaryCtxRetain, &primary, 0);
    KILN_CU(cuCtxSetCurrent, primary);
    KILN_CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  }

  void launch(int offset, Stream on = nullptr) const {
    scale.launch({input->view({2, 64}), output->view({2, 64}), {"OFFSET", offset}}, on);
  }

  template <typename Work>
  CUgraphExec capture(Work work) const {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    KILN_CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    work();
    KILN_CU(cuStreamEndCapture, stream, &graph);
    KILN_CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    return executable;
  }

  std::optional<Array<float>> input;
  std::optional<Array<float>> output;
  CUcontext primary = nullptr;
  CUstream stream = nullptr;
};

TEST_F(GpuTest, LaunchesFromAThreadThatNeverUsedCuda) {
  std::jthread([&] {
    EXPECT_NO_THROW(launch(1));
    EXPECT_EQ(currentContext(), nullptr);
  }).join();
  EXPECT_EQ(output->read(), ramp(kSize, 2, 1));
}

TEST_F(GpuTest, LaunchesFromAndInASecondContext) {
  // The second round may get the first one's addresses back.
  for (int round = 1; round <= 2; ++round) {
    CUcontext second = createContext();
    launch(round);
    EXPECT_EQ(currentContext(), second);
    EXPECT_EQ(output->read(), ramp(kSize, 2, static_cast<float>(round)));

    CUdeviceptr own = 0;
    std::vector<float> values = ramp(kSize);
    KILN_CU(cuMemAlloc, &own, kBytes);
    KILN_CU(cuMemcpyHtoD, own, values.data(), kBytes);
    KILN_CU(cuCtxPushCurrent, primary);
    scale.launch({viewOf(own), viewOf(own), {"OFFSET", 1}});
    EXPECT_EQ(currentContext(), primary);
    KILN_CU(cuCtxSynchronize); // The launch is in this context if the driver lets it reach `own`.
    KILN_CU(cuCtxPopCurrent, nullptr);
    KILN_CU(cuMemcpyDtoH, values.data(), own, kBytes);
    EXPECT_EQ(values, ramp(kSize, 2, 1));
    KILN_CU(cuCtxDestroy, second);
  }
  EXPECT_EQ(compiles(), 2);
}

#if CUDA_VERSION >= 12050

/// A green context of the fewest SMs, with a stream of its own.
class GreenContextTest : public GpuTest {
protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped())
      return;
    int version = 0;
    KILN_CU(cuDriverGetVersion, &version);
    if (version < 12050)
      GTEST_SKIP() << "green contexts with streams need CUDA 12.5";
    CUdevResource all{};
    CUdevResource part{};
    CUdevResourceDesc description = nullptr;
    unsigned parts = 1;
    KILN_CU(cuDeviceGetDevResource, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
    KILN_CU(cuDevSmResourceSplitByCount, &part, &parts, &all, nullptr, 0, 8);
    KILN_CU(cuDevResourceGenerateDesc, &description, &part, 1);
    KILN_CU(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    KILN_CU(cuCtxFromGreenCtx, &context, green);
    KILN_CU(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
    KILN_CU(cuCtxSetCurrent, context);
  }

  void TearDown() override {
    if (!green)
      return;
    KILN_CU(cuCtxSetCurrent, primary);
    KILN_CU(cuCtxSynchronize);
    KILN_CU(cuStreamDestroy, stream);
    KILN_CU(cuGreenCtxDestroy, green);
  }

  /// Puts work on the current context's default stream that is long in coming to its end.
  static void stall() {
    auto sleep = [](void *) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); };
    KILN_CU(cuLaunchHostFunc, nullptr, sleep, nullptr);
  }

  /// Through the current context's default stream, and with no help from Kiln.
  static std::vector<float> download(const Array<float> &array) {
    std::vector<float> values(kSize);
    KILN_CU(cuMemcpyDtoH, values.data(), reinterpret_cast<CUdeviceptr>(array.data()), kBytes);
    return values;
  }

  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
};

TEST_F(GreenContextTest, ALaunchFollowsTheWorkOfTheDefaultStream) {
  const Prepared prepared = scale.prepare({input->view({2, 64}), output->view({2, 64})});
  for (float value : {3.0F, 5.0F}) {
    stall();
    KILN_CU(cuMemsetD32Async, reinterpret_cast<CUdeviceptr>(input->data()),
            std::bit_cast<unsigned>(value), kSize, nullptr);
    if (value == 3)
      prepared.launch();
    else
      scale.launch({input->view({2, 64}), output->view({2, 64})});
    EXPECT_EQ(currentContext(), context);
    EXPECT_THAT(download(*output), Each(2 * value));
  }
}

TEST_F(GreenContextTest, TheWorkOfTheDefaultStreamFollowsALaunchAndIsTimed) {
  const Prepared slow = kernelFrom(kSlowSource).prepare({output->view({2, 64}), 10'000'000});
  slow.launch();
  EXPECT_EQ(download(*output)[0], 10'000'000);

  output->buffer.zero();
  // Ten million dependent additions take over 3 ms on any GPU.
  EXPECT_GT(Device::cuda().time([&] { slow.launch(); }), 0.003);
  output->buffer.zero();
  slow.launch();
  float result = 0;
  output->buffer.read(&result, sizeof result);
  EXPECT_EQ(result, 10'000'000);
}

TEST_F(GreenContextTest, ItsStreamTakesLaunchesAndCapturesFromAnyContext) {
  int offset = 0;
  for (CUcontext from : {context, primary}) {
    KILN_CU(cuCtxSetCurrent, from);
    launch(++offset, stream);
    KILN_CU(cuStreamSynchronize, stream);
    EXPECT_EQ(output->read(), ramp(kSize, 2, static_cast<float>(offset)));

    CUgraphExec graph = capture([&] { launch(++offset, stream); });
    KILN_CU(cuGraphLaunch, graph, stream);
    KILN_CU(cuStreamSynchronize, stream);
    KILN_CU(cuGraphExecDestroy, graph);
    EXPECT_EQ(output->read(), ramp(kSize, 2, static_cast<float>(offset)));
    EXPECT_EQ(currentContext(), from);
  }
}

TEST_F(GreenContextTest, TuningFindsTheSameBitsInEveryTrial) {
  EXPECT_THAT(
      scale.tune({input->view({2, 64}), output->view({2, 64})}),
      AllOf(HasSubstr(R"("same_bits": true)"), ::testing::Not(HasSubstr(R"("same_bits": false)"))));
  EXPECT_EQ(currentContext(), context);
  EXPECT_THAT(output->read(), Each(0));
}

#endif

TEST_F(GpuTest, RefusesMemoryOfTheWrongDevice) {
  const Array<float> host(ramp(kSize));
  const Tensor y = output->view({2, 64});
  EXPECT_THAT(refusalOf(scale, {host.view({2, 64}), y}), HasSubstr("'x' is in host memory"));
  EXPECT_THAT(refusalOf(scale, {Tensor(host.data(), {2, 64}, Device::cuda()), y}),
              HasSubstr("'x' is in host memory"));
  EXPECT_THAT(refusalOf(scale, {host.view({2, 64}), Tensor(output->data(), {2, 64})}),
              HasSubstr("'y' is said to be on the CPU"));
  EXPECT_THAT(output->read(), Each(0));
}

TEST_F(GpuTest, TakesPinnedManagedAndPooledMemory) {
  void *pinned = nullptr;
  CUdeviceptr managed = 0;
  CUdeviceptr pooled = 0;
  KILN_CU(cuMemAllocHost, &pinned, kBytes);
  KILN_CU(cuMemAllocManaged, &managed, kBytes, CU_MEM_ATTACH_GLOBAL);
  KILN_CU(cuMemAllocAsync, &pooled, kBytes, stream);
  input->buffer.read(pinned, kBytes);
  scale.launch({Tensor(pinned, DType::F32, {2, 64}), viewOf(pooled)}, stream);
  scale.launch({viewOf(pooled), viewOf(managed)}, stream);
  KILN_CU(cuStreamSynchronize, stream);

  // The CPU reaches managed and pinned memory too.
  auto *results = static_cast<float *>(pinned);
  scale.launch({Tensor(reinterpret_cast<float *>(managed), {2, 64}), Tensor(results, {2, 64})});
  EXPECT_EQ(std::vector(results, results + kSize), ramp(kSize, 8));
}

TEST_F(GpuTest, CapturesAnUnseenShapeAndReplaysItAfterTheCacheIsCleared) {
  CUgraphExec graph = capture([&] { launch(1, stream); });
  EXPECT_EQ(compiles(), 1);
  EXPECT_THAT(output->read(), Each(0));
  clearCache();
  launch(2);

  input->buffer.write(ramp(kSize, 5).data(), kBytes);
  KILN_CU(cuGraphLaunch, graph, stream);
  EXPECT_EQ(output->read(), ramp(kSize, 10, 1));
}

TEST_F(GpuTest, CapturesLaunchesOnMemoryThatTheGraphAllocates) {
  CUgraphExec graph = capture([&] {
    CUdeviceptr scratch = 0;
    KILN_CU(cuMemAllocAsync, &scratch, kBytes, stream);
    EXPECT_NO_THROW(scale.launch({input->view({2, 64}), viewOf(scratch)}, stream));
    EXPECT_NO_THROW(scale.launch({viewOf(scratch), output->view({2, 64})}, stream));
    KILN_CU(cuMemFreeAsync, scratch, stream);
  });
  KILN_CU(cuGraphLaunch, graph, stream);
  EXPECT_EQ(output->read(), ramp(kSize, 4));
}

TEST_F(GpuTest, AnotherThreadCompilesAndEvictsDuringACapture) {
  setenv("KILN_CACHE_VARIANTS", "1", 1);
  CUstream other = nullptr;
  KILN_CU(cuStreamCreate, &other, CU_STREAM_NON_BLOCKING);
  CUgraphExec graph = capture([&] {
    launch(1, stream);
    std::jthread([&] {
      for (int offset : {2, 3, 4})
        EXPECT_NO_THROW(launch(offset, other));
    }).join();
  });
  EXPECT_EQ(output->read(), ramp(kSize, 2, 4));
  KILN_CU(cuGraphLaunch, graph, stream);
  EXPECT_EQ(output->read(), ramp(kSize, 2, 1));
}

TEST_F(GpuTest, CodeThatIsStillRunningSurvivesEviction) {
  const Kernel slow = kernelFrom(kSlowSource);
  for (int repeat = 0; repeat < 3; ++repeat)
    slow.launch({output->view({2, 64}), 10'000'000 + repeat}, stream);
  clearCache();
  EXPECT_EQ(output->read()[0], 10'000'002);
}

TEST_F(GpuTest, AKernelThatWantsManyRegistersFitsABlockOfAnySize) {
  // Each thread holds 128 values across the sum, more than 1024 threads have room for.
  const char *source = "kernel centre(inout x: f32[A, B], const N: i64):\n"
                       "    grid(1)\n"
                       "    i = arange(N)\n"
                       "    a, b = load(x[0, i]), load(x[1, i])\n"
                       "    top = max(a + b)\n"
                       "    store(x[0, i], top - a)\n"
                       "    store(x[1, i], top - b)\n";
  for (int warps : {16, 32}) {
    const int size = 64 * 32 * warps;
    const Array<float> x(ramp(2 * size), Device::cuda());
    kernelFrom(source, {.warps = warps}).launch({x.view({2, size}), size});
    EXPECT_EQ(x.read(), ramp(2 * size, -1, static_cast<float>(3 * size - 2)));
  }
}

TEST_F(GpuTest, AForkedChildGetsAClearErrorAndKeepsTheCpu) {
  launch(1);
  EXPECT_TRUE(passesInChild([&] {
    EXPECT_THAT(failureOf([&] { launch(1); }, Status::System), HasSubstr("forked after CUDA"));
    const Array<float> host(ramp(32));
    scale.launch({host.view({1, 32}), host.view({1, 32})});
    EXPECT_EQ(host.read(), ramp(32, 2));
  }));
  EXPECT_EQ(output->read(), ramp(kSize, 2, 1));
}

} // namespace
} // namespace kiln::test
