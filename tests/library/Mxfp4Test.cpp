#include "tests/library/Nvfp4Reference.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

/// MXFP4 by its definition. `packed` is right only for whole, finite blocks.
struct Reference {
  Outputs checkpoint;
  Array y;

  explicit Reference(const Array &x) {
    Values scales, bytes, values;
    for (const Values &block : blocksOf(x, 32)) {
      const double amax = largestFinite(block);
      const int exponent = amax == 0 ? -127 : std::max(std::ilogb(amax) - 2, -127);
      Values codes;
      for (double value : block) {
        codes.push_back(roundTo(DType::F4E2M1, std::ldexp(value, -exponent)));
        values.push_back(std::ldexp(codes.back(), exponent));
      }
      scales.push_back(exponent + 127);
      appendPacked(bytes, codes);
    }
    checkpoint["scale"] = Array(DType::U8, {x.shape[0], (x.width() + 31) / 32}, scales);
    checkpoint["packed"] = Array(DType::U8, {x.shape[0], x.width() / 2}, bytes);
    y = Array(x.dtype, x.shape, values);
  }
};

Array fakeQuant(const Array &x, const How &how = {}) {
  return run("mxfp4.fake_quant", {{"x", x}}, how).at("y");
}

Array unpack(const Outputs &checkpoint, DType dtype, const How &how = {}) {
  return run("mxfp4.unpack", callOf(checkpoint) + Call{{"T", dtype}}, how).at("y");
}

void expectDefinition(const Array &x, const How &how = {}) {
  const Reference expected(x);
  EXPECT_TRUE(sameBits(fakeQuant(x, how), expected.y));
  if (x.width() % 32 == 0) {
    EXPECT_TRUE(sameBits(run("mxfp4.pack", {{"x", x}}, how), expected.checkpoint));
    EXPECT_TRUE(sameBits(unpack(expected.checkpoint, x.dtype, how), expected.y));
  }
}

KILN_TEST_EACH_FORM(Mxfp4Forms);

TEST_P(Mxfp4Forms, MatchesTheDefinition) {
  for (int64_t width : {1120, 1021})
    expectDefinition(weights(dtype(), 19, width), how());
}

TEST(Mxfp4, EveryExponentMatchesTheDefinition) {
  for (DType dtype : {DType::F32, DType::BF16}) {
    Array x = gaussian(dtype, {280, 32}, 1, 1);
    for (size_t i = 0; i < x.bits.size(); ++i)
      x.set(i, std::ldexp(std::clamp(x[i], -1.99, 1.99), 127 - static_cast<int>(i / 32)));
    expectDefinition(x, {.checked = true});
  }
}

TEST(Mxfp4, TiesGoToEvenCodesAndTheTopSaturates) {
  const Array x(DType::F32, {1, 9}, {0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 7, -7.99});
  EXPECT_EQ(fakeQuant(x, {.inPlace = {{"y", "x"}}}).values(), (Values{0, 1, 1, 2, 2, 4, 4, 6, -6}));
}

TEST(Mxfp4, ANanOrAnInfinitySpoilsItsBlock) {
  Array x(DType::F32, {1, 96}, {3});
  x.set(31, kNan);
  x.set(32, -kInf);
  Values expected(64, kNan);
  expected.resize(96, 3);
  const Outputs checkpoint = run("mxfp4.pack", {{"x", x}});
  EXPECT_EQ(checkpoint.at("scale").values(), (Values{255, 255, 126}));
  EXPECT_TRUE(near(unpack(checkpoint, DType::F32).values(), expected, 0));
  EXPECT_TRUE(near(fakeQuant(x).values(), expected, 0));
}

TEST(Mxfp4, ScalesThatPackNeverWritesAreReadToo) {
  // The codes are 1 and 4.
  const Outputs checkpoint = {{"packed", Array(DType::U8, {1, 16}, {0x62})},
                              {"scale", Array(DType::U8, {1, 1}, {254})}};
  const Array y = unpack(checkpoint, DType::F32);
  EXPECT_EQ(y[0], 0x1p127);
  EXPECT_EQ(y[1], kInf);
}

TEST(Mxfp4, RefusesPartialBlocksWhereItPacks) {
  EXPECT_THAT(refusal("mxfp4.pack", {{"x", Array(DType::BF16, {1, 48})}}),
              testing::HasSubstr("multiple of 32"));
}

} // namespace
} // namespace kiln::test
