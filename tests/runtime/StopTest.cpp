// Ending work before it is done: by the stop check, and by the process's exit.
#include "tests/runtime/Support.h"

#include <functional>
#include <thread>

namespace kiln::test {
namespace {

/// Each program from `first` on never ends, since the sum of ones is never 0.
constexpr const char *kEndless = R"(
kernel endless(x: f32[N], out y: f32[P], first: i64, const WIDTH = 1):
    schedule(warps=2)
    grid(P)
    total = f32(1.0)
    while total != 0.0 and program_id(0) >= first:
        total = sum(load(x[arange(WIDTH)]))
    store(y[program_id(0)], total)
)";

thread_local int questions = 0;

int32_t stopAtOnce() { return ++questions; }

class StopTest : public RuntimeTest {
protected:
  StopTest() {
    questions = 0;
    kiln_set_stop_check(stopAtOnce);
  }
  ~StopTest() override { kiln_set_stop_check(nullptr); }

  template <typename Action>
  static void expectStop(Action action) {
    EXPECT_THAT(failureOf(action, Status::Stopped), HasSubstr("stopped"));
  }

  Kernel endless = kernelFrom(kEndless);
  Array<float> ones{ramp(256, 0, 1)};
  Array<float> totals{64};
  Tensor x = ones.view({256});
};

TEST_F(StopTest, EndsALoopWhetherOrNotItsThreadsMeetAndThenLaunchesAgain) {
  for (const int width : {1, 256}) {
    questions = 0;
    totals.buffer.zero();
    expectStop([&] { endless.launch({x, totals.view({1}), 0, width}); });
    EXPECT_EQ(questions, 1);
    endless.launch({x, totals.view({64}), 64, width});
    EXPECT_THAT(totals.read(), Each(1));
  }
}

TEST_F(StopTest, EndsTheProgramThatAnyCoreHasTaken) {
  // The first programs are slow enough to bring helpers, one of which may take the last.
  for (int round = 0; round < 3; ++round)
    expectStop([&] { endless.launch({x, totals.view({64}), 63, 256}); });
}

TEST_F(StopTest, EndsManyProgramsThatHaveNoLoop) {
  const Kernel many = kernelFrom("kernel many(out y: f32[N]):\n"
                                 "    schedule(warps=32)\n"
                                 "    grid(2000000000)\n"
                                 "    store(y[program_id(0) * 1024 + arange(1024)], 1.0)\n");
  expectStop([&] { many.launch({totals.view({64})}); });
}

TEST_F(StopTest, EndsACheckedLaunchAPreparedOneAndTuning) {
  const Tensor y = totals.view({1});
  expectStop([&] { endless.launchChecked({x, y, 0}); });
  expectStop([&] { endless.prepare({x, y, 0}).launch(); });
  expectStop([&] { endless.tune({x, y, 1}); });
}

TEST_F(StopTest, TheCheckMayLaunch) {
  static std::function<void()> launchAnother;
  launchAnother = [&] { endless.launch({x, totals.view({64}), 64, 128}); };
  const auto launchAndGoOn = []() -> int32_t {
    launchAnother();
    return ++questions == 2;
  };
  EXPECT_EQ(kiln_set_stop_check(launchAndGoOn), stopAtOnce);
  const Array<float> unused(1);
  expectStop([&] { endless.launch({x, unused.view({1}), 0, 256}); });
  EXPECT_THAT(totals.read(), Each(1));
}

TEST_F(StopTest, TheCheckIsOneThreads) {
  std::thread([] { EXPECT_EQ(kiln_set_stop_check(nullptr), nullptr); }).join();
  EXPECT_EQ(kiln_set_stop_check(nullptr), stopAtOnce);
}

/// Handlers run in reverse order, so this one is as late as a thread that outlives `main`.
[[noreturn]] void compileDuringExit() {
  setenv("KILN_CACHE_DIR", "", 1);
  static constexpr auto kRun = [](int offset) {
    const Array<float> values(ramp(32));
    const Tensor view = values.view({1, 32});
    const Kernel scale = kernelFrom(kScaleSource);
    scale.launch({view, view, {"OFFSET", offset}});
    return values.read() == ramp(32, 2, offset) && !scale.compile({{"OFFSET", offset}}).empty();
  };
  std::atexit([] { std::thread([] { std::_Exit(kRun(2) ? 0 : 1); }).join(); });
  std::exit(kRun(1) ? 2 : 1);
}

TEST(ExitTest, AThreadMayCompileWhileTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe"); // A new process, which has compiled nothing.
  EXPECT_EXIT(compileDuringExit(), ::testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace kiln::test
