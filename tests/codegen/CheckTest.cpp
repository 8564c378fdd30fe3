// What `--check` tells a kernel's author.

#include <kiln/kiln.h>

#include <gmock/gmock.h>

#include <sys/mman.h>

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::StartsWith;

class Check : public testing::Test {
protected:
  /// The error, or else the warnings. The source's first line is empty.
  static std::string check(const std::string &source, Arguments arguments) {
    const Kernel kernel = Module::fromString(source, "k.kiln").kernel();
    std::string report;
    try {
      for (const std::string &warning : kernel.launchChecked(arguments))
        report += warning;
    } catch (const Error &error) {
      EXPECT_NE(error.status(), Status::Bug);
      report = error.what();
    }
    return report;
  }

  std::array<int32_t, 64> memory{};
  Tensor y{memory.data(), {memory.size()}};
};

TEST_F(Check, FindsTwoProgramsThatStoreToOneElement) {
  EXPECT_THAT(check(R"(
kernel k(out y: i32[N]):
    grid(2, 2)
    store(y[program_id(0) * 32 + program_id(1) * 31 + arange(32)], 1)
)",
                    {y}),
              MatchesRegex(R"(k.kiln:4:[0-9]+: error: in program \(0, 1\): this store of y\[31\] )"
                           R"(races with the store at k.kiln:4:[0-9]+ by program \(0, 0\))"));
}

TEST_F(Check, FindsAStoreAfterOtherProgramsLoads) {
  EXPECT_THAT(
      check(R"(
kernel k(inout y: i32[N]):
    grid(3)
    first = load(y[0])
    store(y[2 - program_id(0)], first)
)",
            {y}),
      AllOf(StartsWith("k.kiln:5:"),
            HasSubstr("in program 2: this store of y[0] races with the load at k.kiln:4:")));
}

TEST_F(Check, FindsTwoElementsOfOneStore) {
  EXPECT_THAT(check(R"(
kernel k(out y: i32[N]):
    grid(1)
    store(y[arange(1024) % 1000], 1)
)",
                    {y}),
              MatchesRegex(R"(k.kiln:4:.*two elements of this store race for y\[[0-9]+\])"));
}

TEST_F(Check, LetsAProgramStoreAgainAndAgain) {
  EXPECT_EQ(check(R"(
kernel k(inout y: i32[N]):
    grid(1)
    for step in range(N):
        store(y[arange(64) ^ step], load(y[arange(64)]) + 1)
)",
                  {y}),
            "");
  EXPECT_THAT(memory, testing::Each(64));
}

TEST_F(Check, BlamesARepeatedIndexOnTheKernelEvenBetweenOtherStores) {
  EXPECT_THAT(check(R"(
kernel k(inout y: i32[N]):
    schedule(warps=2)
    grid(1)
    for step in range(2):
        store(y[arange(64)], 1)
        store(y[where(arange(64) == 63, 1 - step, arange(64))], 2)
)",
                    {y}),
              MatchesRegex(R"(k.kiln:7:.*two elements of this store race for y\[1\])"));
}

TEST_F(Check, LetsThreadsHoldCopiesOfASmallTile) {
  EXPECT_EQ(check(R"(
kernel k(inout y: i32[N]):
    schedule(warps=4)
    grid(1)
    for step in range(3):
        store(y[arange(4)], load(y[arange(4)]) + 1)
        store(y[4], load(y[4]) + load(y[3]))
)",
                  {y}),
            "");
  EXPECT_EQ(memory[3], 3);
  EXPECT_EQ(memory[4], 1 + 2 + 3);
}

TEST_F(Check, LetsAtomicsOfOneKindMeet) {
  const std::string source = R"(
kernel k(inout y: i32[N], mixes: bool):
    grid(4)
    atomic_add(y[arange(256) % 2], 1)
    if mixes and program_id(0) == 0:
        atomic_max(y[1], 5)
        atomic_add(y[1], 1)
)";
  EXPECT_EQ(check(source, {y, false}), "");
  EXPECT_EQ(memory[0], 512);
  EXPECT_THAT(check(source, {y, true}),
              HasSubstr("this atomic add of y[1] races with the atomic max at k.kiln:6:"));
}

TEST_F(Check, SeesThroughAnInplacePair) {
  const std::string source = R"(
kernel k(x: i32[N], out y: i32[N]):
    inplace(y, x)
    grid(N)
    store(y[program_id(0)], load(x[0]))
)";
  const std::array<int32_t, 64> apart{};
  EXPECT_EQ(check(source, {Tensor(apart.data(), {apart.size()}), y}), "");
  EXPECT_THAT(check(source, {y, y}), HasSubstr("this load of x[0] races with the store of 'y'"));
}

TEST_F(Check, StopsAtAFalseAssert) {
  EXPECT_THAT(check(R"(
kernel k(inout y: i32[N]):
    grid(N)
    assert program_id(0) < 5, "only five"
    store(y[program_id(0)], 1)
)",
                    {y}),
              MatchesRegex("k.kiln:4:[0-9]+: error: in program 5: assertion failed: only five.*"));
  EXPECT_EQ(memory[5], 0);
}

TEST_F(Check, FindsALoadedIndexOutOfRange) {
  std::array<int32_t, 4> pages = {0, 1, -77, 3};
  EXPECT_THAT(check(R"(
kernel k(pages: i32[P], inout y: i32[N]):
    grid(P)
    store(y[load(pages[program_id(0)])], 1)
)",
                    {Tensor(pages.data(), {pages.size()}), y}),
              AllOf(StartsWith("k.kiln:4:"), HasSubstr("in program 2"), HasSubstr("-77")));
}

const std::string kSkipsOne = R"(
kernel k(out y: i32[M, N]):
    grid(M)
    j = arange(4)
    store(y[program_id(0), j], 1, mask=(j != 1) | (program_id(0) != 2))
)";

TEST_F(Check, NamesAnUnwrittenElementWhateverTheStrides) {
  const auto warning = MatchesRegex(R"(k.kiln:5:[0-9]+: warning: no program wrote 1 of the 6 )"
                                    R"(elements of 'y'; the first is y\[2, 1\])");
  for (const Shape &strides : {Shape(2, 1), Shape(1, 3), Shape(-4, 2), Shape(2, 3), Shape(2, -3)})
    EXPECT_THAT(check(kSkipsOne, {Tensor(&memory[32], {3, 2}, strides)}), warning);
}

TEST_F(Check, NeedsLittleMemoryForAHugeStride) {
  constexpr size_t kStride = size_t{1} << 33, kBytes = 3 * kStride * sizeof(int32_t);
  void *sparse = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (sparse == MAP_FAILED)
    GTEST_SKIP() << "this system does not overcommit memory";
  EXPECT_THAT(check(kSkipsOne, {Tensor(static_cast<int32_t *>(sparse), {3, 2}, {kStride, 1})}),
              HasSubstr("the first is y[2, 1]"));
  munmap(sparse, kBytes);
}

} // namespace
} // namespace kiln::test
