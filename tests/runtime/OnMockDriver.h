// The fixture of tests that launch on the mock driver's usual GPUs.
#pragma once

#include "tests/runtime/MockDriver.h"
#include "tests/runtime/Support.h"

namespace kiln::test {

inline uint64_t addressOf(const Array<float> &array) {
  return reinterpret_cast<uint64_t>(array.data());
}

class OnMockDriver : public RuntimeTest {
protected:
  OnMockDriver() { driver.launches.clear(); }
  ~OnMockDriver() override {
    EXPECT_THAT(std::exchange(driver.violations, {}), ElementsAre());
    CUcontext current = nullptr;
    cuCtxGetCurrent(&current);
    EXPECT_EQ(current, nullptr);
  }

  void launch(int offset = 0, Stream stream = nullptr) const {
    scale.launch({x, y, {"OFFSET", offset}}, stream);
  }

  mock::State &driver = mock::state();
  Array<float> input{128, Device::cuda()};
  Array<float> output{128, Device::cuda()};
  Tensor x = input.view({2, 64});
  Tensor y = output.view({2, 64});
};

} // namespace kiln::test
