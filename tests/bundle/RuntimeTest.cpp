// The library that has no compiler, on the bundle that the first release of the format wrote. What
// each launch must be follows from that bundle's source.
#include "tests/bundle/OnManyGpus.h"

#include <dlfcn.h>

namespace kiln::test {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;

uint64_t addressOf(const Tensor &tensor) { return reinterpret_cast<uint64_t>(tensor.data()); }

class SmallRuntime : public OnManyGpus {
protected:
  SmallRuntime() { clearCache(); } // Modules of one bundle share their plans.

  mock::Launch product(int64_t rows) {
    return launch(module.kernel("product"),
                  {tensor(DType::BF16, {rows, 256}), tensor(DType::BF16, {256, 256}),
                   tensor(DType::F32, {rows, 256})});
  }

  Module module = Module::fromBundle(RELEASED_BUNDLE);
};

TEST_F(SmallRuntime, PassesWhatTheSourceDeclares) {
  EXPECT_THAT(module.kernelNames(), ElementsAre("scale", "centre", "product"));
  EXPECT_THAT(module.filePaths(), ElementsAre(RELEASED_BUNDLE));
  const Kernel scale = module.kernel("scale");
  EXPECT_EQ(scale.doc(), "Short programs, which share a block.");
  EXPECT_EQ(std::get<double>(scale.constant("OFFSET", {{"W", 100}, {"bias", present}})), 0.5);

  const Tensor x = tensor(DType::F32, {1000, 100}), bias = tensor(DType::F32, {100});
  const Tensor y = tensor(DType::F32, {1000, 100}, Shape{104, 1});
  constexpr uint64_t kBitsOfTwo = 0x40000000;
  EXPECT_THAT(
      launch(scale, {x, bias, y}).parameters,
      ElementsAre(addressOf(x), 100, addressOf(bias), addressOf(y), 104, kBitsOfTwo, 1000, 100));
  EXPECT_THAT(refusalOf(scale, {x, bias, y, -1.0}),
              AllOf(HasSubstr("kernels.kiln:11:"), HasSubstr("the factor must be positive")));
  EXPECT_THAT(refusalOf(scale, {x, bias, x}),
              HasSubstr("'y' is written, and overlaps argument 'x'"));
}

TEST_F(SmallRuntime, SpreadsOneLongRowOverAClusterWhereThereAreClusters) {
  auto centre = [&](int64_t rows) {
    return launch(module.kernel("centre"),
                  {tensor(DType::I32, {rows, 1 << 18}), tensor(DType::I32, {rows, 1 << 18})});
  };
  const mock::Launch onHopper = centre(1);
  EXPECT_GT(onHopper.cluster[0], 1U);
  EXPECT_THAT(onHopper.grid, ElementsAre(onHopper.cluster[0], 1, 1));
  card = kA100;
  EXPECT_THAT(centre(3).grid, ElementsAre(3, 1, 1));
}

TEST_F(SmallRuntime, LoadsCubinsWithinTheirGenerationAndPtxBeyondIt) {
  for (auto [each, capability, isCubin] : {std::tuple(kH100, 90, true),
                                           {kH100Pcie, 90, true},
                                           {kA100, 80, true},
                                           {kA40, 80, true},
                                           {kB200, 90, false},
                                           {kRtx5090, 90, false}}) {
    card = each;
    const mock::Launch made = product(128 * 200);
    EXPECT_EQ(made.capability, capability) << +each;
    EXPECT_EQ(made.ptx.empty(), isCubin) << +each;
    EXPECT_THAT(made.grid, ElementsAre(each == kH100 ? 132 : 200, 1, 1)) << +each;
    EXPECT_THAT(made.parameters, Contains(128 * 200));
  }
}

TEST_F(SmallRuntime, ADriverThatRefusesTheCubinGetsThePtx) {
  driver.refusesCubins = true;
  EXPECT_THAT(product(128).ptx, HasSubstr(".target sm_90a"));
}

TEST_F(SmallRuntime, LoadsDuringACapture) {
  const std::vector<Argument> arguments = {tensor(DType::I32, {1, 64}),
                                           tensor(DType::I32, {1, 64})};
  driver.stream.capturing = true;
  module.kernel("centre").launch(arguments, &driver.stream);
  driver.stream.capturing = false;
  EXPECT_EQ(driver.launches.back().stream, &driver.stream);
}

TEST_F(SmallRuntime, TheBytesNeedNotOutliveTheCall) {
  std::ifstream file(RELEASED_BUNDLE, std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  module = Module::fromBundle(bytes.data(), bytes.size());
  std::ranges::fill(bytes, 0);
  EXPECT_THAT(product(128).grid, ElementsAre(1, 1, 1));
}

TEST_F(SmallRuntime, AnEmbeddedBundleKeepsItsLibraryLoadedWhileItIsInUse) {
  void *plugin = dlopen(PLUGIN, RTLD_NOW);
  ASSERT_NE(plugin, nullptr) << dlerror();
  auto *open = reinterpret_cast<kiln_status (*)(kiln_module **)>(dlsym(plugin, "open_accept"));
  kiln_module *embedded = nullptr;
  ASSERT_EQ(open(&embedded), KILN_OK) << kiln_last_error();
  dlclose(plugin);

  kiln_kernel *kernel = nullptr;
  ASSERT_EQ(kiln_module_kernel(embedded, nullptr, nullptr, &kernel), KILN_OK) << kiln_last_error();
  EXPECT_STREQ(kiln_kernel_signature(kernel)->name, "accept");
  kiln_kernel_free(kernel);
  kiln_module_free(embedded);
  EXPECT_EQ(dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr);
}

TEST_F(SmallRuntime, SaysWhatNeedsTheCompiler) {
  const Kernel kernel = module.kernel("centre");
  const std::function<void()> calls[] = {
      [] { Module::fromFile("a.kiln"); },
      [] { Module::fromString(kScaleSource); },
      [] { Module::fromLibrary("q8_0"); },
      [&] { module.check(); },
      [&] { kernel.compile(); },
      [&] { kernel.tune({}); },
      [&] { detail::check(kiln_kernel_check(kernel.raw(), nullptr, 0)); },
      [&] {
        detail::check(kiln_module_bundle(module.raw(), nullptr, 0, nullptr, nullptr, nullptr));
      }};
  for (const std::function<void()> &call : calls)
    EXPECT_THAT(failureOf(call),
                HasSubstr("needs the compiler, which libkiln_runtime does not have"));
  EXPECT_THAT(libraryModules(), IsEmpty());
  EXPECT_EQ(cacheInfo().folder, "");
}

TEST_F(SmallRuntime, CountsItsPlans) {
  const std::vector<Argument> arguments = {tensor(DType::I32, {1, 64}),
                                           tensor(DType::I32, {1, 64})};
  const uint64_t before = cacheStatistics().planHits;
  for (int count = 0; count < 3; ++count)
    module.kernel("centre").launch(arguments);
  EXPECT_EQ(cacheStatistics().planHits, before + 2);
}

} // namespace
} // namespace kiln::test
