// What the user is told of a product: the path that it takes, or why it cannot run.

#include "tests/products/Matrix.h"

namespace kiln::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::Not;

using Paths = RuntimeTest;

std::string compileMatmul(std::vector<Argument> choices, const CompileOptions &options,
                          const std::string &schedule = {}) {
  choices.insert(choices.end(), {{"T", DType::BF16}, {"S", DType::F32}});
  return kernelFrom(kMatmulSource, {.schedule = schedule}).compile(choices, options);
}

std::string refusalOfMatmul(const std::vector<Argument> &choices, const std::string &target,
                            const std::string &schedule = {}) {
  return failureOf([&] { compileMatmul(choices, {.target = target}, schedule); }, Status::Source);
}

TEST_F(Paths, FollowTheTarget) {
  EXPECT_THAT(compileMatmul({}, {.target = "sm_90a"}),
              AllOf(HasSubstr("wgmma.mma_async"), HasSubstr("cp.async.bulk.tensor.2d"),
                    HasSubstr("axes (1, 0), box (64, 128), 128-byte swizzle")));
  for (const char *target : {"sm_80", "sm_90", "sm_120"})
    EXPECT_THAT(compileMatmul({}, {.target = target}),
                AllOf(HasSubstr("mma.sync.aligned.m16n8k16"), HasSubstr("cp.async.cg"),
                      HasSubstr("ldmatrix"), Not(HasSubstr("wgmma"))));
}

TEST_F(Paths, AreReportedWithWhatKeptThemFromAFasterOne) {
  EXPECT_THAT(compileMatmul({}, {Emit::Report, "sm_90"}), HasSubstr("need the target sm_90a"));
  EXPECT_THAT(compileMatmul({{"BM", 32}}, {Emit::Report, "sm_90a"}),
              HasSubstr("wgmma takes at least 64 rows"));
  EXPECT_THAT(compileMatmul({}, {Emit::Report, "sm_90a", /*generic=*/true}),
              HasSubstr("not known to be contiguous and 16-byte aligned"));
  EXPECT_THAT(compileMatmul({}, {Emit::Report, "sm_90a"}, "stages=1"),
              HasSubstr("the schedule has one stage"));
}

TEST_F(Paths, NameAmperesSumsAsAnException) {
  EXPECT_THAT(compileMatmul({}, {Emit::Report, "sm_89"}),
              ContainsRegex(R"("inexact_builtins": \[\s*"dot")"));
  EXPECT_THAT(compileMatmul({}, {Emit::Report, "sm_90"}), HasSubstr(R"("same_bits": true)"));
}

/// 256 x 256 sums in 256 threads are 256 each, and 32 more are kept for other things.
TEST_F(Paths, RefuseAResultThatDoesNotFitTheRegisters) {
  EXPECT_THAT(refusalOfMatmul({{"BM", 256}, {"BN", 256}}, "sm_90a", "warps=8"),
              AllOf(HasSubstr(":11:17: error: the tile f32[256, 256]"), HasSubstr("288 registers"),
                    HasSubstr("33 more than there are")));
}

/// The two operands take 128 KiB and 2 more are kept free, of 99.
TEST_F(Paths, RefuseAnOperandThatDoesNotFitSharedMemory) {
  EXPECT_THAT(refusalOfMatmul({{"BK", 256}}, "sm_86"),
              AllOf(HasSubstr("the tile bf16[256, 128]"), HasSubstr("31744 more than sm_86 has")));
}

TEST_F(Paths, RefuseAPreparedLaunchThatTheTmaCannotTake) {
  const Tile square = tileOf(Element::BF16, 16, 16, {1});
  const Matrix a(square, Order::Rows, Device::cpu()),
      reversed(square, Order::Reversed, Device::cpu());
  const Matrix c(zerosOfProduct(square, square), Order::Rows, Device::cpu());
  const Prepared prepared = kernelFrom(kMatmulSource).prepare({a.view(), a.view(), c.view()});
  EXPECT_THAT(
      failureOf([&] { prepared.launch({a.view(), reversed.view(), c.view()}); }),
      HasSubstr("it assumes that b has 1 to 2^30 elements on each axis, and no negative stride"));
}

TEST_F(Paths, LetTuningSkipWhatDoesNotFit) {
  const Tile square = tileOf(Element::BF16, 16, 16, {1});
  const Matrix a(square, Order::Rows, Device::cpu());
  const Matrix c(zerosOfProduct(square, square), Order::Rows, Device::cpu());
  EXPECT_THAT(kernelFrom(kMatmulSource).tune({a.view(), a.view(), c.view(), {"BK", 16}}),
              AllOf(HasSubstr(R"("warps": 4)"), Not(HasSubstr("\"warps\": 1\n")),
                    Not(HasSubstr(R"("same_bits": false)"))));
}

} // namespace
} // namespace kiln::test
