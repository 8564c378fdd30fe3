#include "tests/library/Nvfp4Reference.h"
#include "tests/library/Run.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

using testing::HasSubstr;

/// Checks `pack`, `unpack` and the matching fake quantiser, and returns the values.
Array expectDefinition(const Array &x, double globalAmax, const How &how = {},
                       const Array *blockAmax = nullptr, const Nvfp4Format &format = {}) {
  Nvfp4Matrix expected(x, globalAmax, blockAmax, format);
  Call call = withAmax(x, globalAmax) + format.constants();
  if (blockAmax)
    call.emplace_back("block_amax", *blockAmax);
  if (x.width() % format.blockSize == 0 && format.quantizeBlockScales) {
    EXPECT_TRUE(sameBits(run("nvfp4.pack", call, how), expected.checkpoint));
    const Call sizes = {{"T", x.dtype}, {"BLOCK_SIZE", format.blockSize}};
    EXPECT_TRUE(sameBits(run("nvfp4.unpack", callOf(expected.checkpoint) + sizes, how).at("y"),
                         expected.y));
  }
  Array y = run(blockAmax ? "nvfp4.fake_quant_static" : "nvfp4.fake_quant", call, how).at("y");
  EXPECT_TRUE(sameBits(y, expected.y));
  return y;
}

KILN_TEST_EACH_FORM(Nvfp4Forms);

TEST_P(Nvfp4Forms, DynamicScalesMatchTheDefinition) {
  for (int64_t width : {1104, 1101}) {
    Array x = weights(dtype(), 19, width);
    expectDefinition(x, largestFinite(x.values()), how());
  }
}

TEST_P(Nvfp4Forms, StaticScalesMatchTheDefinition) {
  for (int64_t width : {1104, 1101}) {
    Array x = weights(dtype(), 19, width);
    Array blockAmax = anyBlockAmax(19, 69);
    x.set(40, kNan);
    expectDefinition(x, 150, how(), &blockAmax);
  }
}

TEST_P(Nvfp4Forms, AmaxFoldsTheLargestFiniteMagnitude) {
  Array x = gaussian(dtype(), {19, 1101}, 1, 1);
  x.set(3, kInf);
  x.set(700, kNan);
  x.set(x.bits.size() - 1, -77);
  for (double running : {0, 100})
    EXPECT_EQ(run("nvfp4.amax", {{"x", x}, {"amax", scalar(running)}}, how()).at("amax")[0],
              std::max(running, 77.0));
}

TEST(Nvfp4, AlignedTilesMatchTheDefinitionInPlace) {
  Array x = weights(DType::BF16, 16, 1024);
  Array y = expectDefinition(x, 200);
  How how{.checked = true, .inPlace = {{"y", "x"}}};
  EXPECT_TRUE(sameBits(run("nvfp4.fake_quant", withAmax(x, 200), how).at("y"), y));
}

TEST(Nvfp4, TilesRunOnThroughNarrowRows) {
  for (int64_t width : {16, 48})
    expectDefinition(weights(DType::BF16, 270, width), 200);
}

/// Long rows that end in a part of a block are cut into patches, several across and several down.
TEST(Nvfp4, PatchesCoverRaggedRows) {
  for (int64_t width : {1000, 1021}) {
    Array x = weights(DType::BF16, 37, width);
    Array blockAmax = anyBlockAmax(37, (width + 15) / 16);
    expectDefinition(x, 200, {.checked = true});
    expectDefinition(x, 200, {}, &blockAmax);
    for (int64_t place : {int64_t{0}, 6 * width + 700, 31 * width - 1, 37 * width - 1}) {
      Array peaked = x;
      peaked.set(place, -4096);
      EXPECT_EQ(run("nvfp4.amax", {{"x", peaked}, {"amax", scalar(0)}}).at("amax")[0], 4096);
    }
  }
}

TEST(Nvfp4, OtherBlockSizesMatchTheDefinition) {
  for (int64_t size : {2, 32, 256}) {
    SCOPED_TRACE(size);
    expectDefinition(weights(DType::BF16, 9, 768), 200, {}, nullptr, {.blockSize = size});
    Array blockAmax = anyBlockAmax(9, (2045 + size - 1) / size);
    expectDefinition(weights(DType::BF16, 9, 2045), 200, {}, &blockAmax, {.blockSize = size});
  }
}

TEST(Nvfp4, FourOverSixLeavesRoomAboveTheLargestBlock) {
  Array x = weights(DType::BF16, 19, 400), blockAmax = anyBlockAmax(19, 25);
  expectDefinition(x, 150, {}, &blockAmax, {.fourOverSix = true});
  // Codes 4 and 3 hold these exactly. With 6 for the first, the second would be 4.5.
  Array exact(DType::F32, {1, 16}, {4.5});
  exact.set(0, 6);
  const Call call = withAmax(exact) + Call{{"FOUR_OVER_SIX", true}};
  EXPECT_EQ(run("nvfp4.pack", call).at("scale")[0], 384);
  EXPECT_EQ(run("nvfp4.fake_quant", call).at("y").values(), exact.values());
}

TEST(Nvfp4, BlockScalesMayStayUnquantised) {
  Array x = weights(DType::F32, 19, 401), blockAmax = anyBlockAmax(19, 26);
  x.set(40, kNan);
  for (const Array *given : {&blockAmax, static_cast<Array *>(nullptr)})
    expectDefinition(x, 1, {}, given, {.quantizeBlockScales = false});
}

TEST_P(Nvfp4Forms, TheClippedGradientStopsBeyondTheAmax) {
  Array x = weights(dtype(), 19, 1101), grad = gaussian(dtype(), x.shape, 1, 2);
  Array blockAmax = anyBlockAmax(19, 69);
  x.set(1, -2);
  x.set(2, kNan);
  grad.set(2, kInf);
  blockAmax.set(0, 2);
  for (bool isStatic : {false, true}) {
    Array expected = grad;
    for (size_t i = 0; i < x.bits.size(); ++i)
      if (!(std::abs(x[i]) <= (isStatic ? blockAmax[i / 1101 * 69 + i % 1101 / 16] : 2)))
        expected.set(i, 0);
    Call call = withAmax(x, 2) + Call{{"grad_y", grad}};
    if (isStatic)
      call.emplace_back("block_amax", blockAmax);
    EXPECT_TRUE(sameBits(run("nvfp4.fake_quant_backward", call, how()).at("grad_x"), expected));
  }
}

TEST(Nvfp4, ZeroBlocksComeBackAsZeros) {
  for (double other : {1, 0}) {
    Values values(16, 0);
    values.resize(32, other);
    Array x(DType::BF16, {2, 16}, values);
    EXPECT_EQ(expectDefinition(x, other).values(), values);
    EXPECT_EQ(run("nvfp4.pack", withAmax(x)).at("scale").values(), (Values{1, other ? 448. : 1}));
    Array swept = run("nvfp4.scale_sweep", withAmax(x)).at("block_amax");
    EXPECT_EQ(expectDefinition(x, other, {}, &swept).values(), values);
  }
}

TEST(Nvfp4, TiesGoToEvenCodes) {
  Array x(DType::F32, {1, 9}, {0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 2.500004, 6});
  EXPECT_EQ(expectDefinition(x, 2688).values(), (Values{0, 1, 1, 2, 2, 4, 4, 3, 6}));
}

TEST(Nvfp4, NanSpoilsItsBlockAndInfinitiesSaturate) {
  Array x(DType::BF16, {1, 48}, {3});
  x.set(15, kNan);
  x.set(16, kInf);
  x.set(17, -kInf);
  Values expected(16, kNan);
  expected.resize(48, 3);
  expected[17] = -3;
  EXPECT_TRUE(near(expectDefinition(x, 2688).values(), expected, 0));
}

TEST(Nvfp4, TheLastTileStaysInItsRow) {
  for (int64_t width : {96, 48, 17})
    expectDefinition(weights(DType::BF16, 3, width), 200);
}

TEST(Nvfp4, AnEmptyTensorHasAGlobalScale) {
  EXPECT_EQ(run("nvfp4.pack", withAmax(Array(DType::BF16, {0, 16}), 5376)).at("global_scale")[0],
            2);
}

TEST(Nvfp4, RefusesPartialBlocksWhereItPacks) {
  for (const char *kernel : {"nvfp4.pack", "nvfp4.scale_sweep"})
    EXPECT_THAT(refusal(kernel, withAmax(Array(DType::BF16, {1, 24}))),
                testing::AllOf(HasSubstr("multiple of 16"), HasSubstr("24")));
  EXPECT_THAT(
      refusal("nvfp4.pack", withAmax(Array(DType::BF16, {1, 48})) + Call{{"BLOCK_SIZE", 32}}),
      HasSubstr("multiple of the block size"));
}

TEST(Nvfp4, RefusesOtherBlockSizes) {
  for (int size : {1, 24, 512})
    EXPECT_THAT(refusal("nvfp4.fake_quant",
                        withAmax(Array(DType::BF16, {1, 1536})) + Call{{"BLOCK_SIZE", size}}),
                HasSubstr("a power of two from 2 to 256"));
}

} // namespace
} // namespace kiln::test
