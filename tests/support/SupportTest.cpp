#include "support/LaunchShape.h"
#include "support/Schedule.h"
#include "support/Target.h"

#include "llvm/Support/JSON.h"

#include <gmock/gmock.h>

namespace kiln::support {
namespace {

template <typename T>
T throughJson(const T &value) {
  T read;
  llvm::json::Path::Root root;
  EXPECT_TRUE(fromJSON(toJSON(value), read, root));
  return read;
}

std::string refusalOf(llvm::StringRef text) { return toString(Schedule::parse(text).takeError()); }

TEST(Schedule, EveryChoiceSurvivesTextAndJson) {
  for (const ScheduleField &field : kScheduleFields)
    for (unsigned choice : field.choices()) {
      Schedule schedule{.warps = 8};
      schedule.*field.member = choice;
      EXPECT_EQ(cantFail(Schedule::parse(schedule.text())), schedule);
      EXPECT_EQ(throughJson(schedule), schedule);
    }
  EXPECT_EQ((Schedule{.warps = 4, .stages = 2}.text()), "warps=4, stages=2");
  EXPECT_EQ(cantFail(Schedule::parse(" unroll = 2,warps=1 ")), (Schedule{.warps = 1, .unroll = 2}));
  EXPECT_EQ(cantFail(Schedule::parse("")), Schedule());
}

TEST(Schedule, BadTextIsRefusedWithItsCause) {
  EXPECT_EQ(refusalOf("wraps=4"),
            "a schedule has no field 'wraps'; it has warps, unroll, stages, cluster, pack");
  EXPECT_EQ(refusalOf("warps=2, warps=2"), "the schedule gives 'warps' twice");
  EXPECT_EQ(refusalOf("warps"), "'warps' is not of the form 'warps=NUMBER'");
  EXPECT_EQ(refusalOf("warps=0"), "the warp count is 0, but it must be a power of two up to 32");
  EXPECT_EQ(refusalOf("unroll=8"), "unroll is 8, but it must be a power of two up to 4");
}

TEST(Schedule, OnlyOpenFieldsAreFilled) {
  EXPECT_EQ((Schedule{.warps = 2}.orElse({.warps = 8, .unroll = 4})),
            (Schedule{.warps = 2, .unroll = 4}));
}

TEST(Machine, AGpuGetsTheLatestCodeThatLaterGpusRunToo) {
  const auto nameFor = [](unsigned gpu) { return Machine::portableFor(gpu)->isa.name(); };
  EXPECT_EQ(nameFor(87), "sm_86");
  EXPECT_EQ(nameFor(90), "sm_90");
  EXPECT_EQ(nameFor(103), "sm_100");
  EXPECT_EQ(nameFor(130), "sm_120");
  EXPECT_FALSE(Machine::portableFor(75));

  const InstructionSet specific = Machine::named("sm_90a")->isa;
  EXPECT_TRUE(specific.runsOn(90));
  EXPECT_FALSE(specific.runsOn(100));
}

TEST(Target, TheCpuStandsInForSm90) {
  const Target cpu = cantFail(Target::parse("cpu"));
  EXPECT_FALSE(cpu.isGpu());
  EXPECT_EQ(cpu.machine.isa.name(), "sm_90");
}

TEST(Target, TakesNvidiasNames) {
  for (const char *name : {"sm_87", "sm_88", "sm_90a", "sm_101", "sm_103a", "sm_110", "sm_121"})
    EXPECT_EQ(cantFail(Target::parse(name)).name(), name);
  EXPECT_EQ(cantFail(Target::parse("sm_120f")).name(), "sm_120");
  EXPECT_FALSE(cantFail(Target::parse("sm_88")).machine.features.convertsFp8);
  EXPECT_TRUE(cantFail(Target::parse("sm_103")).machine.features.convertsFp8);

  for (const char *name : {"sm_75", "sm_89a", "sm_90f", "sm_91", "sm_100af", "sm_", "90"})
    EXPECT_THAT(toString(Target::parse(name).takeError()),
                testing::HasSubstr("the targets are sm_80, sm_86, sm_87, sm_88, sm_89, sm_90, "
                                   "sm_100, sm_101, sm_103, sm_110, sm_120, sm_121, and cpu"));
}

TEST(LaunchShape, AGridThatIsTooTallIsLaunchedFlat) {
  const LaunchShape single{.threads = 32}, paired{.threads = 32, .cluster = 2};
  EXPECT_EQ(single.blocksFor({3, 65535, 65535}), (Grid{3, 65535, 65535}));
  EXPECT_EQ(single.blocksFor({3, 65536, 2}), (Grid{393216, 1, 1}));
  EXPECT_EQ(single.blocksFor({1, 1, 65536}), (Grid{65536, 1, 1}));
  EXPECT_EQ(paired.blocksFor({3, 5, 7}), (Grid{6, 5, 7}));
  EXPECT_EQ(paired.blocksFor({3, 65536, 1}), (Grid{393216, 1, 1}));
}

TEST(LaunchShape, SharedMemoryIsDynamicAbove48K) {
  EXPECT_EQ((LaunchShape{.sharedBytes = 49152}.dynamicSharedBytes()), 0U);
  const LaunchShape large{.threads = 64, .sharedBytes = 49153, .cluster = 4};
  EXPECT_EQ(large.dynamicSharedBytes(), 49153U);
  EXPECT_EQ(throughJson(large), large);
}

} // namespace
} // namespace kiln::support
