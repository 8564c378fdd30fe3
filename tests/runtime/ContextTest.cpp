// Which context and stream Kiln's work goes to, on the mock driver.
#include "tests/runtime/OnMockDriver.h"

namespace kiln::test {
namespace {

using mock::Step;
using ::testing::_;
using ::testing::Contains;
using ::testing::Pair;

/// Makes a context current for a scope, at whose end it must still be.
class Current {
public:
  explicit Current(CUcontext context) : context(context) { cuCtxPushCurrent(context); }
  Current(const Current &) = delete;
  Current &operator=(const Current &) = delete;
  ~Current() {
    CUcontext popped = nullptr;
    cuCtxPopCurrent(&popped);
    EXPECT_EQ(popped, context);
  }

private:
  CUcontext context;
};

class ContextTest : public OnMockDriver {
protected:
  CUcontext contextOfLaunch(Stream stream = nullptr) {
    launch(0, stream);
    return driver.launches.back().context;
  }

  template <typename Work>
  std::vector<Step> stepsOf(Work work) {
    driver.steps.clear();
    work();
    return driver.steps;
  }

  void giveTensorsTo(CUcontext owner) {
    driver.memory[addressOf(input)].context = driver.memory[addressOf(output)].context = owner;
  }

  /// Kiln remembers what a context reached, so no two tests' contexts may have one address.
  static CUcontext create(CUctx_st context) {
    static std::deque<CUctx_st> all;
    return &all.emplace_back(context);
  }

  CUcontext primary = &driver.primaries[0];
  CUcontext green = create({0, primary});
  CUcontext own = create({0}); ///< As from `cuCtxCreate`. It reaches only its own memory.
};

TEST_F(ContextTest, ALaunchStaysInAGreenContext) {
  const Prepared prepared = scale.prepare({x, y, {"OFFSET", 0}});
  const Current current(green);
  for (CUstream stream : {CUstream(), CU_STREAM_LEGACY, CU_STREAM_PER_THREAD})
    EXPECT_EQ(contextOfLaunch(stream), green);
  prepared.launch();
  EXPECT_EQ(driver.launches.back().context, green);
  EXPECT_EQ(compiles(), 1);
}

TEST_F(ContextTest, ThePrimaryContextReachesWhatAGreenOneAllocated) {
  driver.memory[addressOf(input)].context = green;
  const Current current(primary);
  EXPECT_EQ(contextOfLaunch(), primary);
}

TEST_F(ContextTest, ALaunchLeavesAContextThatCannotReachItsTensors) {
  {
    const Current current(own);
    EXPECT_EQ(contextOfLaunch(), primary);
    driver.memory[addressOf(input)].context = nullptr;
    EXPECT_EQ(contextOfLaunch(), primary);
  }
  giveTensorsTo(own);
  const Current current(green);
  EXPECT_EQ(contextOfLaunch(), own);
}

TEST_F(ContextTest, MemoryFromAPoolServesAnyContextOfItsGpu) {
  giveTensorsTo(nullptr);
  EXPECT_EQ(contextOfLaunch(), primary);
  const Current current(own);
  EXPECT_EQ(contextOfLaunch(), own);
  const Current far(&driver.primaries[1]);
  EXPECT_EQ(contextOfLaunch(), primary);
}

TEST_F(ContextTest, TensorsThatNoOneContextReachesAreRefused) {
  giveTensorsTo(own);
  driver.memory[addressOf(output)].context = primary;
  EXPECT_EQ(refusalOf(scale, {x, y}), "argument 'y' is memory of another context of cuda:0, which "
                                      "the launch in the other tensors' context cannot reach");
}

TEST_F(ContextTest, AStreamBringsItsContext) {
  CUstream_st stream{green};
  EXPECT_EQ(contextOfLaunch(&stream), green);
  const Current far(&driver.primaries[1]);
  EXPECT_EQ(contextOfLaunch(&stream), green);

  stream.context = own;
  EXPECT_EQ(failureOf([&] { launch(0, &stream); }),
            "argument 'x' is memory of another context of cuda:0, which the launch in the "
            "stream's context cannot reach");
  EXPECT_EQ(driver.launches.size(), 2);
}

TEST_F(ContextTest, AStreamOfAnotherGpuIsRefusedByName) {
  const Prepared prepared = scale.prepare({x, y});
  CUstream_st plain{&driver.primaries[4]};
  CUstream_st ofGreen{create({4, plain.context})};
  // Drivers before 13.0 tell a green context's stream in another way.
  for (int version : {12080, 13000}) {
    driver.cudaVersion = version;
    for (CUstream stream : {&plain, &ofGreen}) {
      const auto namesBoth = AllOf(HasSubstr("the stream 0x"),
                                   HasSubstr("belongs to cuda:4, but the tensors are on cuda:0"));
      EXPECT_THAT(failureOf([&] { launch(1, stream); }), namesBoth);
      EXPECT_THAT(failureOf([&] { prepared.launch(stream); }), namesBoth);
    }
  }
  giveTensorsTo(nullptr);
  EXPECT_THAT(failureOf([&] { prepared.launch(&plain); }), HasSubstr("belongs to cuda:4"));
  EXPECT_THAT(driver.launches, ElementsAre());
  EXPECT_EQ(compiles(), 1);
}

TEST_F(ContextTest, AFirstLaunchIsCapturedOnAGreenContextsStream) {
  driver.stream = {green, true};
  EXPECT_EQ(contextOfLaunch(&driver.stream), green);
  driver.stream = {primary};
}

TEST_F(ContextTest, TuningKeepsToTheContextOfALaunch) {
  const Kernel fill = kernelFrom("kernel fill(out y: f32[M, V]):\n"
                                 "    grid(1)\n"
                                 "    store(y[0, 0], 1.0)\n");
  giveTensorsTo(own);
  driver.memory[addressOf(input)].context = primary;
  const Current current(green);
  // Each trial zeroes a large block, so the first failed launch ends them.
  auto tune = [&](const Tensor &tensor) {
    driver.nextLaunch = CUDA_ERROR_LAUNCH_FAILED;
    return stepsOf([&] { failureOf([&] { fill.tune({tensor}); }, Status::System); });
  };
  EXPECT_THAT(tune(x), AllOf(Contains(Step("record", green)), Each(Pair(_, green))));
  EXPECT_THAT(tune(y), AllOf(Contains(Step("record", own)), Each(Pair(_, own))));
}

TEST_F(ContextTest, TimingCoversALaunchInEitherContext) {
  auto time = [&] { return stepsOf([&] { Device::cuda().time([&] { launch(); }); }); };
  EXPECT_THAT(time(), ElementsAre(Step("record", primary), Step("launch", primary),
                                  Step("record", primary)));
  const Current inGreen(green);
  EXPECT_THAT(time(), ElementsAre(Step("record", green), Step("launch", green),
                                  Step("wait", primary), Step("record", green)));
  const Current inOwn(own);
  EXPECT_THAT(time(), ElementsAre(Step("record", own), Step("launch", primary),
                                  Step("wait", primary), Step("record", own)));
}

TEST_F(ContextTest, ABufferIsThePrimaryContextsAndInOrderWithTheCurrentOne) {
  const Current current(green);
  Array<float> made(1, Device::cuda());
  EXPECT_EQ(driver.memory[addressOf(made)].context, primary);

  float value = 0;
  EXPECT_THAT(stepsOf([&] { made.buffer.read(&value, sizeof value); }),
              ElementsAre(Step("wait", green), Step("copy", primary), Step("wait", primary)));
  EXPECT_THAT(stepsOf([&] { made.buffer.zero(); }),
              ElementsAre(Step("wait", green), Step("zero", primary), Step("wait", primary)));
  EXPECT_THAT(
      stepsOf([&] { Device::cuda().synchronize(); }),
      AllOf(Contains(Step("wait for all", green)), Contains(Step("wait for all", primary))));
}

} // namespace
} // namespace kiln::test
