#include "support/Teams.h"
#include "support/Machine.h"

#include <gtest/gtest.h>

#include <bit>

namespace kiln::support {
namespace {

constexpr Teams kOpen{.threads = 32, .perBlock = 0, .slots = 0, .cluster = 0, .programBytes = 1024};

ShapeChooser chooserFor(const Teams &teams, const Machine &machine = Machine::standard()) {
  return {.teams = teams,
          .trips = {},
          .smCount = machine.smCount,
          .warpsPerSm = machine.warpsPerSm,
          .sharedBytes = machine.sharedBytes,
          .maxCluster = machine.maxCluster};
}

unsigned teamsOfAProgram(const LaunchShape &shape) {
  return shape.warps() / shape.slots * shape.cluster;
}

TEST(ShapeChooser, OneLongRowTakesAClusterAndManyShortOnesShareBlocks) {
  const LaunchShape alone = chooserFor(kOpen).choose(1, 149, 0);
  EXPECT_EQ(alone.cluster, 8U);
  EXPECT_EQ(teamsOfAProgram(alone), 128U);
  const LaunchShape crowded = chooserFor(kOpen).choose(65536, 1, 0);
  EXPECT_EQ(teamsOfAProgram(crowded), 1U);
  EXPECT_GT(crowded.pack, 1U);
}

TEST(ShapeChooser, ARowThatIsReadTwiceGetsRoomOnChip) {
  Teams teams = kOpen;
  teams.keptBytes = 2048;
  for (int64_t trips : {1, 8, 32, 126, 128, 256}) {
    const LaunchShape shape = chooserFor(teams).choose(8192, trips, trips);
    EXPECT_GE(shape.sharedBytes / shape.slots * shape.cluster, trips * teams.keptBytes) << trips;
  }
}

TEST(ShapeChooser, NoFewProgramsWaitForAllTheOthers) {
  ShapeChooser chooser = chooserFor(kOpen);
  chooser.warpsPerSm = 24;
  // 132 SMs hold 396 blocks of 8 such warps.
  EXPECT_EQ(teamsOfAProgram(chooser.choose(396, 149, 0)), 8U);
  EXPECT_EQ(teamsOfAProgram(chooser.choose(397, 149, 0)), 4U);
  EXPECT_EQ(teamsOfAProgram(chooser.choose(4096, 149, 0)), 8U);
  chooser.isUneven = true;
  EXPECT_EQ(teamsOfAProgram(chooser.choose(397, 149, 0)), 8U);
}

TEST(ShapeChooser, NoSmGetsTwiceItsShareOfAFewRows) {
  const ShapeChooser chooser = chooserFor(kOpen);
  for (int64_t programs = 50; programs <= 512; ++programs) {
    const int64_t blocks = programs * chooser.choose(programs, 149, 0).cluster;
    const int64_t onBusiest = (blocks + chooser.smCount - 1) / chooser.smCount;
    EXPECT_LE(2 * onBusiest * chooser.smCount, 3 * blocks) << programs;
  }
}

void expectLaunchable(const ShapeChooser &chooser, const LaunchShape &shape) {
  const Teams &teams = chooser.teams;
  EXPECT_TRUE(std::has_single_bit(teamsOfAProgram(shape)));
  EXPECT_LE(teamsOfAProgram(shape), kWays);
  EXPECT_LE(shape.threads, teams.hasOpenBlock() ? kMaxChosenThreads : 1024);
  EXPECT_LE(shape.sharedBytes, chooser.sharedBytes);
  EXPECT_GE(shape.sharedBytes, shape.slots * teams.programBytes + shape.warps() * teams.teamBytes);
  EXPECT_LE(shape.cluster, chooser.maxCluster);
  EXPECT_TRUE(shape.slots == 1 || teamsOfAProgram(shape) == 1);
  EXPECT_TRUE(!teams.perBlock || shape.warps() == teams.perBlock * shape.slots);
}

TEST(ShapeChooser, EveryChoiceFitsItsMachineAndItsCode) {
  const std::array kinds = {
      kOpen, Teams{.threads = 32, .perBlock = 32, .cluster = 0, .keptBytes = 4096},
      Teams{
          .threads = 32, .perBlock = 0, .slots = 0, .teamBytes = 40 << 10, .keptBytes = 32 << 10}};
  for (const Machine &machine : Machine::all())
    for (const Teams &teams : kinds)
      for (int64_t programs : {0, 1, 100, 5000, INT32_MAX})
        for (int64_t trips : std::array<int64_t, 5>{0, 1, 3, 1000, INT64_MAX}) {
          const ShapeChooser chooser = chooserFor(teams, machine);
          expectLaunchable(chooser, chooser.choose(programs, trips, trips));
        }
}

} // namespace
} // namespace kiln::support
