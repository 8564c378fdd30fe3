// The fixture of tests that launch from bundles on the mock driver, which here has real cards'
// figures.
#pragma once

#include "tests/runtime/MockDriver.h"
#include "tests/runtime/Support.h"

namespace kiln::test {

/// Their indices as devices.
enum Card : uint8_t { kH100, kH100Pcie, kA100, kA40, kB200, kRtx5090 };

class OnManyGpus : public ::testing::Test {
protected:
  OnManyGpus() { setenv("KILN_CACHE_DIR", "", 1); }
  ~OnManyGpus() override {
    EXPECT_THAT(std::exchange(driver.violations, {}), ElementsAre());
    driver.refusesCubins = false;
  }

  /// The mock touches no tensor's memory, so it is only told that there is some.
  Tensor tensor(DType dtype, const Shape &shape, std::optional<Shape> strides = {},
                size_t offset = 0) {
    static CUdeviceptr next = 0;
    next += CUdeviceptr{1} << 40;
    driver.memory[next] = {size_t{1} << 39, CU_MEMORYTYPE_DEVICE, card, nullptr};
    void *data = reinterpret_cast<void *>(next + offset * sizeOf(dtype));
    return strides ? Tensor(data, dtype, shape, *strides, Device::cuda(card))
                   : Tensor(data, dtype, shape, Device::cuda(card));
  }

  mock::Launch launch(const Kernel &kernel, Arguments arguments) const {
    driver.launches.clear();
    kernel.launch(arguments);
    return driver.launches.at(0);
  }

  static mock::State &start() {
    setenv("MOCK_GPUS",
           "90:132:232448,90:114:232448,80:108:166912,86:84:101376,100:148:232448,120:170:101376",
           1);
    return mock::state();
  }

  mock::State &driver = start();
  Card card = kH100;
};

} // namespace kiln::test
