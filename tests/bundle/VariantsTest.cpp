// Which of a bundle's variants a launch gets. The mock's assembler leaves PTX as it is, so a launch
// shows its code.
#include "tests/bundle/Bundling.h"
#include "tests/bundle/OnManyGpus.h"

namespace kiln::test {
namespace {

using ::testing::Not;

class Variants : public OnManyGpus {
protected:
  void expectSameLaunch(const Kernel &bundled, const Kernel &compiled, Arguments arguments) const {
    const mock::Launch got = launch(bundled, arguments), wanted = launch(compiled, arguments);
    EXPECT_TRUE(got.ptx == wanted.ptx);
    EXPECT_EQ(got.grid, wanted.grid);
    EXPECT_EQ(got.threads, wanted.threads);
    EXPECT_EQ(got.cluster, wanted.cluster);
    EXPECT_EQ(got.dynamicSharedBytes, wanted.dynamicSharedBytes);
    EXPECT_EQ(got.parameters, wanted.parameters);
  }

  std::vector<Argument> product(int64_t m, int64_t n, int64_t k, bool transposesB = false) {
    return {tensor(DType::BF16, {m, k}),
            tensor(DType::BF16, {k, n}, transposesB ? Shape{1, k} : Shape{n, 1}),
            tensor(DType::F32, {m, n})};
  }

  static const Bundled &productBundle() {
    static const Bundled made = bundle(Module::fromString(kProductSource));
    return made;
  }
};

TEST_F(Variants, DenseRowsOfAnyWidthAndCountGetTheJitsLaunchOnEachCard) {
  const Module source = Module::fromLibrary("softmax");
  const Kernel bundled = bundle(source, {}, {"sm_80", "sm_90"}, {"log_softmax"}).open().kernel();
  for (Card each : {kH100, kH100Pcie, kA100}) {
    card = each;
    for (int64_t width : {151936, 50257, 1000, 1002, 16, 3})
      for (int64_t rows : {1, 120, 4096}) {
        SCOPED_TRACE(testing::Message() << +each << ": " << rows << " x " << width);
        expectSameLaunch(bundled, source.kernel("log_softmax"),
                         {tensor(DType::BF16, {rows, width}), tensor(DType::BF16, {rows, width})});
      }
  }
}

TEST_F(Variants, AWidthThatARequireLimitsGetsTheJitsLaunch) {
  const Module source = Module::fromLibrary("q8_0");
  const Kernel bundled = bundle(source, {}, {}, {"pack"}).open().kernel();
  for (int64_t blocks : {1, 2, 3, 4, 8, 129})
    expectSameLaunch(bundled, source.kernel("pack"),
                     {tensor(DType::BF16, {7, 32 * blocks}), tensor(DType::U8, {7, blocks, 34})});
}

TEST_F(Variants, ProductsGetTheJitsLaunch) {
  const Kernel bundled = productBundle().open().kernel(), compiled = kernelFrom(kProductSource);
  expectSameLaunch(bundled, compiled, product(4096, 4096, 4096));
  expectSameLaunch(bundled, compiled, product(1, 1000, 1000));
  expectSameLaunch(bundled, compiled, product(333, 4097, 4096));
  expectSameLaunch(bundled, compiled, product(333, 4097, 1023));
  expectSameLaunch(bundled, compiled, product(4096, 4096, 4096, /*transposesB=*/true));
  expectSameLaunch(bundled, compiled, product(100, 50257, 768, /*transposesB=*/true));
}

TEST_F(Variants, AnyLayoutFindsCodeThatIsPassedItsStrides) {
  const Kernel scale = bundle(Module::fromString(kScaleSource)).open().kernel();
  for (const Shape &strides :
       {Shape{1, 5}, Shape{200, 3}, Shape{0, 1}, Shape{-77, 1}, Shape{67, 1}})
    for (size_t offset : {1000, 1001}) {
      const std::vector<uint64_t> passed =
          launch(scale, {tensor(DType::F32, {5, 64}, strides, offset), tensor(DType::F32, {5, 64})})
              .parameters;
      EXPECT_EQ(passed.at(1), static_cast<uint64_t>(strides[0]));
      EXPECT_TRUE(strides[1] == 1 || std::cmp_equal(passed.at(2), strides[1]));
    }
}

TEST_F(Variants, AStridedVectorLeavesTheMatricesTheirWideLoads) {
  const Kernel forward =
      bundle(Module::fromLibrary("logprob"), {{"T", DType::F32}}, {}, {"forward"}).open().kernel();
  std::vector<Argument> arguments = {tensor(DType::F32, {8, 4096}),
                                     tensor(DType::I64, {8}, Shape{77})};
  for (DType dtype : {DType::F32, DType::F32, DType::F32, DType::F32, DType::F32, DType::Bool})
    arguments.emplace_back(tensor(dtype, {8}));
  const mock::Launch made = launch(forward, arguments);
  EXPECT_THAT(made.parameters, testing::Contains(77));
  EXPECT_THAT(made.ptx, testing::ContainsRegex("ld.global[^ ]*.v(4.b32|2.b64)"));
}

TEST_F(Variants, ATensorThatTheTmaCannotTakeGetsCodeWithNoMapOfIt) {
  std::vector<Argument> arguments = product(256, 256, 256);
  arguments[0] = tensor(DType::BF16, {256, 256}, Shape{-256, 1}, 1 << 20);
  EXPECT_EQ(launch(productBundle().open().kernel(), arguments).parameters.at(1),
            static_cast<uint64_t>(-256));
}

TEST_F(Variants, GivenExtentsAreCompiledInForAKernelThatFixesThem) {
  const Module source = Module::fromString(kScaleSource);
  const Module bundled = bundle(source, {{"V", 100}}).open();
  const std::vector<Argument> arguments = {tensor(DType::F32, {5, 100}),
                                           tensor(DType::F32, {5, 100})};
  expectSameLaunch(bundled.kernel(), source.kernel(), arguments);
  const KernelOptions fixed{.fixedExtents = {"V"}};
  expectSameLaunch(bundled.kernel({}, fixed), source.kernel({}, fixed), arguments);
  EXPECT_THAT(
      launch(bundled.kernel({}, fixed), {tensor(DType::F32, {5, 99}), tensor(DType::F32, {5, 99})})
          .parameters,
      testing::Contains(99));
}

TEST_F(Variants, LaterGpusGetTheFormThatHasNoWarpgroups) {
  const Kernel kernel = productBundle().open().kernel();
  EXPECT_THAT(launch(kernel, product(512, 512, 512)).ptx, HasSubstr("wgmma"));
  for (Card later : {kB200, kRtx5090}) {
    card = later;
    EXPECT_THAT(
        launch(kernel, product(512, 512, 512)).ptx,
        AllOf(HasSubstr(".target sm_90\n"), HasSubstr("mma.sync"), Not(HasSubstr("wgmma"))));
  }
}

TEST_F(Variants, ACardWithFewerSmsGetsABlockForEachProgram) {
  const Kernel kernel = productBundle().open().kernel();
  EXPECT_THAT(launch(kernel, product(4096, 4096, 512)).grid, ElementsAre(132, 1, 1));
  card = kH100Pcie;
  const mock::Launch other = launch(kernel, product(4096, 4096, 512));
  EXPECT_THAT(other.grid, ElementsAre(4096 / 128, 4096 / 256, 1));
  EXPECT_THAT(other.ptx, HasSubstr("wgmma"));
}

TEST_F(Variants, ACardWithLessSharedMemoryGetsCodeThatFits) {
  const Kernel kernel =
      bundle(Module::fromString(kProductSource), {{"K", 512}, {"N", 512}}, {"sm_80"})
          .open()
          .kernel();
  card = kA100;
  EXPECT_GT(launch(kernel, product(512, 512, 512)).dynamicSharedBytes, 99U << 10);
  card = kA40;
  EXPECT_LE(launch(kernel, product(512, 512, 512)).dynamicSharedBytes, 99U << 10);
}

TEST_F(Variants, TheNearestTargetWinsAndAnEarlierGpuIsRefused) {
  const Kernel scale =
      bundle(Module::fromString(kScaleSource), {}, {"sm_86", "sm_100", "sm_90a"}).open().kernel();
  auto targetOn = [&](Card each) {
    card = each;
    return launch(scale, {tensor(DType::F32, {1, 8}), tensor(DType::F32, {1, 8})}).capability;
  };
  EXPECT_EQ(targetOn(kA40), 86);
  EXPECT_EQ(targetOn(kH100), 90);
  EXPECT_EQ(targetOn(kRtx5090), 100);
  EXPECT_EQ(failureOf([&] { targetOn(kA100); }),
            "<bundle> has no code of kernel 'scale' that runs on Mock 2, which is sm_80; it has "
            "code for sm_100, sm_86, sm_90a");
}

TEST_F(Variants, CodeThatIsTooNewForTheDriverGivesWayToAnEarlierGpus) {
  const Module source = Module::fromString(kScaleSource);
  const Kernel both = bundle(source, {}, {"sm_80", "sm_120"}).open().kernel();
  const Kernel onlyNew = bundle(source, {}, {"sm_120"}).open().kernel();
  card = kRtx5090;
  const std::vector<Argument> arguments = {tensor(DType::F32, {1, 8}), tensor(DType::F32, {1, 8})};
  const int version = std::exchange(driver.cudaVersion, 12040);
  EXPECT_EQ(launch(both, arguments).capability, 80);
  EXPECT_THAT(failureOf([&] { onlyNew.launch(arguments); }, Status::System),
              HasSubstr("the driver takes no code of kernel 'scale' in <bundle>"));
  driver.cudaVersion = version;
}

TEST_F(Variants, LaunchesCompileNothingAndLoadEachVariantOnce) {
  const Module module = bundle(Module::fromString(kScaleSource)).open();
  clearCache();
  const uint64_t compiles = cacheStatistics().compiles;
  const int loaded = driver.loaded;
  for (int64_t rows = 1; rows < 20; ++rows)
    module.kernel().launch({tensor(DType::F32, {rows, 64}), tensor(DType::F32, {rows, 64})});
  EXPECT_EQ(cacheStatistics().compiles, compiles);
  EXPECT_EQ(driver.loaded, loaded + 1);
}

TEST_F(Variants, ABundleSharesNoPlanWithItsSource) {
  const Module source = Module::fromString(kScaleSource);
  const std::vector<Argument> arguments = {tensor(DType::F32, {1, 8}), tensor(DType::F32, {1, 8})};
  EXPECT_EQ(launch(source.kernel(), arguments).capability, 90);
  EXPECT_EQ(launch(bundle(source, {}, {"sm_80"}).open().kernel(), arguments).capability, 80);
}

} // namespace
} // namespace kiln::test
