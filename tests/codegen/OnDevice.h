// A fixture whose tests run on the CPU, and on a GPU where there is one.
#pragma once

#include "tests/codegen/Elementwise.h"
#include "tests/codegen/Reference.h"

#include <gmock/gmock.h>

#include <bit>

namespace kiln::test {

class OnDevice : public testing::TestWithParam<std::string> {
protected:
  void SetUp() override {
    if (device().isCuda() && cudaDeviceCount() == 0)
      GTEST_SKIP() << whyNoCuda();
  }
  static Device device() { return GetParam() == "cpu" ? Device::cpu() : Device::cuda(); }
};

inline uint64_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t bitsOf(double value) { return std::bit_cast<uint64_t>(value); }
inline float singleOf(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

/// Patterns spread evenly over the 2^32, with every low bit varied.
inline Column sampleOfSingles(uint32_t count) {
  Column sample;
  for (uint32_t i = 0; i < count; ++i)
    sample.push_back(static_cast<uint32_t>(i * 0x9E3779B9U));
  return sample;
}

} // namespace kiln::test
