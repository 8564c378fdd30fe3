// A launch whose tensors are in use on different streams.
#include "tests/runtime/OnMockDriver.h"

namespace kiln::test {
namespace {

using mock::Wait;

class StreamsTest : public OnMockDriver {
protected:
  StreamsTest() { driver.waits.clear(); }
  ~StreamsTest() override { EXPECT_EQ(driver.events, 0); }

  void launchOn(Arguments arguments, const std::vector<Stream> &streams) const {
    const detail::CArguments raw(arguments);
    detail::check(kiln_launch_on_streams(scale.raw(), raw.data, raw.size, streams.data()));
  }

  CUcontext primary = &driver.primaries[0];
  CUstream_st first{primary};
  CUstream_st second{primary};
};

TEST_F(StreamsTest, OneStreamNeedsNoWait) {
  launchOn({x, y, 0.5}, {&first, &first, &second});
  EXPECT_EQ(driver.launches.at(0).stream, &first);
  EXPECT_THAT(driver.waits, ElementsAre());
}

TEST_F(StreamsTest, TheLaunchComesBetweenTheWorkOfEachOtherStream) {
  const Array<float> bias(64, Device::cuda());
  launchOn({x, y, 0.5, bias.view({64})}, {&first, &second, nullptr, nullptr});
  EXPECT_EQ(driver.launches.at(0).stream, &first);
  EXPECT_THAT(driver.waits, ElementsAre(Wait{{&first, primary}, {&second, primary}, 0},
                                        Wait{{&first, primary}, {nullptr, primary}, 0},
                                        Wait{{&second, primary}, {&first, primary}, 1},
                                        Wait{{nullptr, primary}, {&first, primary}, 1}));
}

TEST_F(StreamsTest, EachGpuHasItsOwnDefaultStream) {
  // Pinned memory stands in for that of a peer, which the launch reaches too.
  const Array<float> far(128);
  CUcontext peer = &driver.primaries[1];
  driver.memory[addressOf(far)] = {512, CU_MEMORYTYPE_HOST, 1, peer};
  launchOn({{"y", Tensor(far.data(), {2, 64}, Device::cuda(1))}, {"x", x}}, {nullptr, nullptr});
  driver.memory.erase(addressOf(far));
  EXPECT_EQ(driver.launches.at(0).context, primary);
  EXPECT_THAT(driver.waits, ElementsAre(Wait{{nullptr, primary}, {nullptr, peer}, 0},
                                        Wait{{nullptr, peer}, {nullptr, primary}, 1}));
}

TEST_F(StreamsTest, ACapturedStreamTakesTheLaunchAndWaitsForNothingOutside) {
  second.capturing = true;
  launchOn({x, y}, {&first, &second});
  launchOn({x, y}, {&second, nullptr});
  EXPECT_EQ(driver.launches.at(0).stream, &second);
  EXPECT_EQ(driver.launches.at(1).stream, &second);
  EXPECT_THAT(driver.waits, ElementsAre());

  first.capturing = true;
  launchOn({x, y}, {&first, &second});
  EXPECT_EQ(driver.waits.size(), 2);
}

TEST_F(StreamsTest, RefusesWhatALaunchRefuses) {
  EXPECT_THAT(failureOf([&] { launchOn({x, y, x}, {&first, &second, nullptr}); }),
              HasSubstr("'factor' is a tensor"));
  EXPECT_THAT(failureOf([&] { launchOn({x, y}, {}); }), HasSubstr("null pointer"));
  EXPECT_THAT(driver.launches, ElementsAre());
}

} // namespace
} // namespace kiln::test
