// The order in which the CPU runs a program's threads, seen through kernels written in C++.

#include "runtime/device/cpu/Worker.h"
#include "runtime/device/cpu/Spread.h"
#include "runtime/device/cpu/Trail.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

namespace kiln::runtime::cpu {
namespace {

namespace host = support::host;
using support::kWarpSize;
using testing::Each;
using testing::HasSubstr;

/// One thread's run from one pause to the next.
struct Step {
  std::array<uint32_t, 3> block;
  uint32_t thread;
  uint32_t pause; ///< That it ran to.
  std::byte *shared;

  bool operator==(const Step &other) const {
    return block == other.block && thread == other.thread && pause == other.pause;
  }
};
using Steps = std::vector<Step>;

constexpr uint32_t kWarps = 4, kThreads = kWarps * kWarpSize;
constexpr uint32_t kShuffle = 0, kBarrier = 1, kEnd = 2;
constexpr std::array<host::Pause, 3> kPauses = {{{"k:1:1", host::Pause::Kind::Shuffle},
                                                 {"k:2:1", host::Pause::Kind::Barrier},
                                                 {"k:3:1", host::Pause::Kind::End}}};

struct Frame {
  host::Block *block;
  uint32_t thread;
  uint32_t pause;
};

thread_local Steps steps;

void *runWhole(host::Block *block, uint32_t thread) {
  steps.push_back({block->id, thread, kEnd, block->shared});
  return nullptr;
}

void *start(host::Block *block, uint32_t thread) {
  return new (Worker::allocateFrame(block, thread, sizeof(Frame))) Frame{block, thread, kShuffle};
}

/// Passes each of `kPauses` in turn.
void resume(void *coroutine) {
  Frame &frame = *static_cast<Frame *>(coroutine);
  steps.push_back({frame.block->id, frame.thread, frame.pause, frame.block->shared});
  frame.block->pause = frame.pause++;
}

constexpr host::Kernel kApart = {runWhole, nullptr, "k:0:0", nullptr, {kThreads, 64, 1}, 0, 0};
constexpr host::Kernel kTogether = {start, resume, "k:0:0", kPauses.data(), {kThreads, 64, 1},
                                    1,     0};

Steps run(const host::Kernel &kernel, std::optional<uint64_t> seed, int64_t first, int64_t end,
          const support::Grid &grid = {1000, 1, 1}) {
  steps.clear();
  EXPECT_EQ(llvm::toString(Worker().run({kernel, grid, nullptr, seed}, first, end)), "");
  return steps;
}

std::vector<uint32_t> threadsOf(const Steps &all, uint32_t pause) {
  std::vector<uint32_t> threads;
  for (const Step &step : all)
    if (step.pause == pause)
      threads.push_back(step.thread);
  return threads;
}

TEST(Worker, RunsThreadsInRisingOrderWithNoSeed) {
  for (const host::Kernel &kernel : {kApart, kTogether})
    EXPECT_THAT(threadsOf(run(kernel, std::nullopt, 5, 6), kEnd),
                testing::ElementsAreArray(llvm::to_vector(llvm::seq(kThreads))));
}

TEST(Worker, PutsEitherOfAnyTwoThreadsFirstInSomeProgram) {
  for (const host::Kernel &kernel : {kApart, kTogether}) {
    std::vector<bool> precedes(size_t{kThreads} * kThreads);
    for (int64_t program = 0; program < 400; ++program) {
      const std::vector<uint32_t> order = threadsOf(run(kernel, 0, program, program + 1), kEnd);
      ASSERT_EQ(order.size(), kThreads);
      for (size_t i = 0; i < kThreads; ++i)
        for (size_t j = i; j < kThreads; ++j)
          precedes[order[i] * kThreads + order[j]] = true;
    }
    EXPECT_EQ(llvm::count(precedes, false), 0);
  }
}

TEST(Worker, OrdersAProgramByItsNumberAndTheSeedAlone) {
  const Steps alone = run(kTogether, 7, 5, 6), batch = run(kTogether, 7, 2, 6);
  EXPECT_TRUE(llvm::ArrayRef(batch).take_back(alone.size()) == llvm::ArrayRef(alone));
  EXPECT_FALSE(run(kTogether, 8, 5, 6) == alone);
}

TEST(Worker, SometimesSwitchesWarpsAtAShuffleAndAlwaysBlocksThemAtABarrier) {
  std::set<bool> switches;
  for (int64_t program = 0; program < 400; ++program) {
    const Steps all = run(kTogether, 0, program, program + 1);
    ASSERT_EQ(all.size(), 3 * kThreads);
    EXPECT_EQ(threadsOf(Steps(all.end() - kThreads, all.end()), kEnd).size(), kThreads);
    switches.insert(all[kWarpSize].thread / kWarpSize != all[0].thread / kWarpSize);
  }
  EXPECT_EQ(switches.size(), 2U);
}

TEST(Worker, RunsTheBlocksOfAClusterTogether) {
  host::Kernel kernel = kTogether;
  kernel.launch.cluster = 2;
  std::set<bool> passesItsBarrierAlone;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    // This is program (1, 2).
    const Steps all = run(kernel, seed, 7, 8, {3, 4, 1});
    std::map<std::array<uint32_t, 3>, Steps> byBlock;
    for (const Step &step : all)
      byBlock[step.block].push_back(step);
    const Steps &left = byBlock[{2, 2, 0}], &right = byBlock[{3, 2, 0}];
    ASSERT_EQ(left.size(), 3 * kThreads);
    ASSERT_EQ(right.size(), 3 * kThreads);
    EXPECT_NE(left[0].shared, right[0].shared);
    passesItsBarrierAlone.insert(
        !threadsOf(Steps(all.begin(), all.begin() + 4 * kThreads), kEnd).empty());
  }
  EXPECT_EQ(passesItsBarrierAlone.size(), 2U);
}

TEST(Worker, NumbersAClustersBlocksAlongAFlattenedGrid) {
  host::Kernel kernel = kApart;
  kernel.launch.cluster = 2;
  std::set<std::array<uint32_t, 3>> blocks;
  for (const Step &step : run(kernel, 0, 100'000, 100'001, {3, 70'000, 1}))
    blocks.insert(step.block);
  EXPECT_EQ(blocks, (std::set<std::array<uint32_t, 3>>{{200'000, 0, 0}, {200'001, 0, 0}}));
}

TEST(Spread, NamesTheFirstProgramThatDeadlocks) {
  host::Kernel kernel = kTogether;
  kernel.resume = [](void *coroutine) {
    Frame &frame = *static_cast<Frame *>(coroutine);
    const bool waits = frame.block->id[0] >= 700 && frame.thread < kWarpSize;
    frame.block->pause = waits ? kBarrier : kEnd;
  };
  // The time that is claimed for a program starts every helper at once.
  std::atomic<int64_t> nanoseconds = 1'000'000;
  EXPECT_THAT(llvm::toString(spread({kernel, {5000, 1, 1}, nullptr, 0}, nanoseconds)),
              HasSubstr("program 700 deadlocks, with warp 0 at the barrier at k:2:1; warps 1, 2, 3 "
                        "at the end"));
  EXPECT_EQ(llvm::toString(spread({kernel, {700, 1, 1}, nullptr, 0}, nanoseconds)), "");
}

TEST(Trail, FindsJustTheRacesThatComparingEveryPairFinds) {
  using Kind = host::Site::Kind;
  const std::array<host::Site, 4> sites = {{{"", "", Kind::Load, 4},
                                            {"", "", Kind::AtomicAdd, 4},
                                            {"", "", Kind::AtomicMax, 4},
                                            {"", "", Kind::Store, 4}}};
  const auto race = [&](const Touch &a, const Touch &b) {
    const bool conflicts = a.site != b.site || a.site->kind == Kind::Store;
    return conflicts && (a.block != b.block || (a.thread != b.thread && a.phase == b.phase));
  };
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::mt19937 random(1);
  std::array<int, 2> outcomes = {};
  for (int trial = 0; trial < 20'000; ++trial) {
    Trail trail;
    std::vector<Touch> past;
    std::array<uint64_t, 3> phases = {};
    Touch touch = {&sites[random() % 4], 0, 0, 0};
    for (bool races = false; !races && past.size() < 12; past.push_back(touch)) {
      touch.site = random() % 4 ? touch.site : &sites[random() % 4];
      touch.block = random() % 3 ? touch.block : random() % (1 + trial % 3);
      touch.thread = random() % 3;
      touch.phase = phases[touch.block] += random() % 2;
      races = llvm::any_of(past, [&](const Touch &other) { return race(other, touch); });
      const Touch *rival = trail.add(touch);
      ASSERT_EQ(rival != nullptr, races) << "trial " << trial;
      ASSERT_TRUE(!rival || race(*rival, touch));
      ++outcomes[races];
    }
  }
  EXPECT_THAT(outcomes, Each(testing::Gt(5000)));
}

} // namespace
} // namespace kiln::runtime::cpu
