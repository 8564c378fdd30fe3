// Kiln on old and new GPUs and drivers. A process meets only one driver, so each is a child's.
#include "tests/runtime/Fork.h"
#include "tests/runtime/ManyTensors.h"
#include "tests/runtime/MockDriver.h"

namespace kiln::test {
namespace {

using ::testing::Not;

constexpr const char *kFp8Source = R"(
kernel convert(x: f8e4m3[N], out y: f8e5m2[N]):
    grid(1)
    i = arange(256)
    store(y[i], f8e5m2(f32(load(x[i]))))
)";

class HardwareTest : public RuntimeTest {
protected:
  /// `gpus` lists compute capabilities.
  template <typename Work>
  static void on(const std::string &gpus, int cudaVersion, Work work) {
    SCOPED_TRACE("GPUs " + gpus + ", CUDA " + std::to_string(cudaVersion));
    EXPECT_TRUE(passesInChild([&] {
      setenv("MOCK_GPUS", gpus.c_str(), 1);
      setenv("MOCK_CUDA", std::to_string(cudaVersion).c_str(), 1);
      work();
      EXPECT_THAT(mock::state().violations, ElementsAre());
    }));
  }

  /// Gives the PTX that the driver took.
  std::string launchFp8(Device device = Device::cuda()) const {
    const Buffer x(device, 256);
    const Buffer y(device, 256);
    convert.launch({Tensor(x, DType::F8E4M3, {256}), Tensor(y, DType::F8E5M2, {256})});
    return mock::state().launches.back().ptx;
  }

  Kernel convert = kernelFrom(kFp8Source);
};

TEST_F(HardwareTest, TheBestDeviceIsTheFirstGpuThatKilnSupports) {
  on("75,70,86,90", 13000, [&] {
    EXPECT_EQ(cudaDeviceCount(), 4);
    ASSERT_EQ(Device::best(), Device::cuda(2));
    EXPECT_THAT(launchFp8(Device::best()), HasSubstr(".target sm_86"));
    EXPECT_EQ(failureOf([&] { launchFp8(Device::cuda(0)); }, Status::System),
              "cuda:0 (Mock 0) is sm_75, but Kiln needs sm_80 or later");
  });
}

TEST_F(HardwareTest, WithOnlyOldGpusTheBestDeviceIsTheCpu) {
  on("75,70", 13000, [] {
    EXPECT_EQ(Device::best(), Device::cpu());
    EXPECT_EQ(whyNoCuda(), "cuda:0 (Mock 0) is sm_75, but Kiln needs sm_80 or later");
  });
}

TEST_F(HardwareTest, ADriverThatIsTooOldIsNamed) {
  on("80", 11080, [] {
    EXPECT_EQ(Device::best(), Device::cpu());
    EXPECT_THAT(failureOf([] { Buffer(Device::cuda(), 1); }, Status::System),
                HasSubstr("the NVIDIA driver is for CUDA 11.8; Kiln needs one for CUDA 12.0"));
  });
}

TEST_F(HardwareTest, EachDriverTakesTheCodeForEachGpu) {
  const char *gpus = "80,86,87,88,89,90,100,101,103,110,120,121,130";
  // The first driver, and those on either side of each PTX version that a target needs.
  for (int version : {12000, 12010, 12060, 12070, 12080}) {
    on(gpus, version, [&] {
      for (int index = 0; index < cudaDeviceCount(); ++index)
        launchFp8(Device::cuda(index));
      EXPECT_EQ(mock::state().launches.size(), 13);
    });
  }
}

TEST_F(HardwareTest, AdaConvertsFp8InSoftwareOnlyOnTheFirstDriver) {
  // They share the cache on disk, and the last finds the first's code there.
  auto inSoftware = [&](uint64_t wantedCompiles) {
    on("89,86", 12000, [&] {
      std::string ada = launchFp8();
      EXPECT_EQ(compiles(), wantedCompiles);
      EXPECT_EQ(Device::cuda().target(), "sm_89");
      EXPECT_THAT(ada, AllOf(HasSubstr(".version 7.8\n.target sm_89"), Not(HasSubstr("e4m3x2"))));
      // Its bits are those of sm_86, since its instructions are.
      const std::string ampere = launchFp8(Device::cuda(1));
      EXPECT_EQ(ada.substr(ada.find(".entry")), ampere.substr(ampere.find(".entry")));
    });
  };
  inSoftware(1);
  on("89", 12010, [&] {
    EXPECT_THAT(launchFp8(), AllOf(HasSubstr(".version 8.1"), HasSubstr("e4m3x2")));
    EXPECT_EQ(compiles(), 1);
  });
  inSoftware(0);
}

TEST_F(HardwareTest, ALongListOfParametersNeedsADriverForCuda121) {
  on("80", 12010, [] {
    ManyTensors(Device::cuda()).launch(2);
    EXPECT_GE(mock::state().launches.at(0).parameters.size(), 5 * ManyTensors::kCount);
  });
  on("80", 12000, [] {
    EXPECT_THAT(failureOf([] { ManyTensors(Device::cuda()).launch(2); }, Status::Source),
                AllOf(HasSubstr("kernel 'many' is passed 655 addresses, strides"),
                      HasSubstr("4096 bytes that a driver for CUDA 12.0 takes")));
  });
}

} // namespace
} // namespace kiln::test
