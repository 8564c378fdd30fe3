// A forked child goes on compiling and running on the CPU, whatever its parent was doing.
#include "tests/runtime/Fork.h"
#include "tests/runtime/Support.h"

#include <thread>

namespace kiln::test {
namespace {

class ForkTest : public RuntimeTest {
protected:
  void scaleAndCheck(int offset) const {
    const Array<float> x(ramp(2048));
    scale.launch({x.view({64, 32}), x.view({64, 32}), {"OFFSET", offset}});
    EXPECT_EQ(x.read(), ramp(2048, 2, static_cast<float>(offset)));
  }
};

TEST_F(ForkTest, TheChildUsesOldCodeAndCompilesNew) {
  scaleAndCheck(0);
  EXPECT_TRUE(passesInChild([&] {
    scaleAndCheck(0);
    scaleAndCheck(1);
    EXPECT_EQ(compiles(), 2);
  }));
  scaleAndCheck(2);
}

TEST_F(ForkTest, TheChildDoesNotWaitForAThreadThatItLacks) {
  scaleAndCheck(0);
  std::atomic<int> compiling = 0;
  auto keepBusy = [](auto step) {
    return std::jthread([step](const std::stop_token &stop) {
      while (!stop.stop_requested())
        step();
    });
  };
  const std::jthread compiler = keepBusy([&] { scaleAndCheck(++compiling); });
  const std::jthread launcher = keepBusy([&] { scaleAndCheck(0); });
  for (int round = 0; round < 4; ++round)
    EXPECT_TRUE(passesInChild([&] {
      scaleAndCheck(0);
      scaleAndCheck(compiling);
    }));
}

} // namespace
} // namespace kiln::test
