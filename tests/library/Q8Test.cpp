#include "tests/library/Run.h"

#include <gmock/gmock.h>

#include <cmath>

namespace kiln::test {
namespace {

/// Q8_0 by its definition, for finite blocks whose scale has a finite reciprocal.
struct Reference {
  Array packed;
  Array y;

  explicit Reference(const Array &x) {
    Values bytes, values;
    for (size_t start = 0; start < x.bits.size(); start += 32) {
      float amax = 0;
      for (size_t i = start; i < start + 32; ++i)
        amax = std::max(amax, std::abs(static_cast<float>(x[i])));
      float scale = amax / 127;
      uint64_t half = encode(DType::F16, scale);
      bytes.insert(bytes.end(), {static_cast<double>(half & 255), static_cast<double>(half >> 8)});
      for (size_t i = start; i < start + 32; ++i) {
        long code = scale == 0 ? 0 : std::lround(static_cast<float>(x[i]) * (1 / scale));
        bytes.push_back(static_cast<double>(code));
        values.push_back(static_cast<double>(code) * decode(DType::F16, half));
      }
    }
    packed = Array(DType::U8, {x.shape[0], x.width() / 32, 34}, bytes);
    y = Array(x.dtype, x.shape, values);
  }
};

Array pack(const Array &x, const How &how = {}) {
  return run("q8_0.pack", {{"x", x}}, how).at("packed");
}

Array unpack(const Array &packed, DType dtype, const How &how = {}) {
  return run("q8_0.unpack", {{"packed", packed}, {"T", dtype}}, how).at("y");
}

void expectDefinition(const Array &x, const How &how = {}) {
  Reference expected(x);
  EXPECT_TRUE(sameBits(pack(x, how), expected.packed));
  EXPECT_TRUE(sameBits(unpack(expected.packed, x.dtype, how), expected.y));
  EXPECT_TRUE(sameBits(run("q8_0.fake_quant", {{"x", x}}, how).at("y"), expected.y));
}

Array block(double value) { return {DType::F32, {1, 32}, {value}}; }
uint64_t scaleBits(const Array &packed) { return packed.bits[0] | packed.bits[1] << 8; }

KILN_TEST_EACH_FORM(Q8Forms);

TEST_P(Q8Forms, MatchesTheDefinition) {
  expectDefinition(gaussian(dtype(), {19, 1120}, 0.05, 1), how());
}

TEST(Q8, FakeQuantPadsAPartialBlockWithZeros) {
  for (int64_t width : {45, 1021}) {
    Array padded = gaussian(DType::BF16, {19, (width + 31) / 32 * 32}, 1, 1);
    for (size_t i = 0; i < padded.bits.size(); ++i)
      if (static_cast<int64_t>(i) % padded.width() >= width)
        padded.set(i, 0);
    const How how{.checked = true, .inPlace = {{"y", "x"}}};
    EXPECT_TRUE(sameBits(run("q8_0.fake_quant", {{"x", padded.slice(1, 0, width)}}, how).at("y"),
                         Reference(padded).y.slice(1, 0, width)));
  }
}

TEST(Q8, AlignedTilesMatchTheDefinition) {
  Array x = gaussian(DType::BF16, {16, 1024}, 1, 1);
  expectDefinition(x);
  expectDefinition(x, {.warps = 16, .checked = true});
}

TEST(Q8, TilesRunOnThroughNarrowRows) {
  for (int64_t width : {32, 96})
    expectDefinition(gaussian(DType::BF16, {150, width}, 1, 1));
}

TEST(Q8, TiesRoundAwayFromZero) {
  Array x = block(127);
  for (auto [index, value] : {std::pair{0, 0.5}, {1, 2.5}, {2, -2.5}, {3, 0.49999997}})
    x.set(index, value);
  EXPECT_EQ(pack(x).slice(2, 2, 7).values(), (Values{1, 3, 256 - 3, 0, 127}));
}

TEST(Q8, SmallScales) {
  EXPECT_EQ(unpack(pack(block(1e-37)), DType::F32).values(), Values(32, 0));
  Array packed = pack(block(1e-3));
  EXPECT_EQ(scaleBits(packed), 0x0084U);
  EXPECT_EQ(packed.slice(2, 2, 34).values(), Values(32, 127));
  EXPECT_EQ(pack(block(0)).values(), Values(34, 0));
}

TEST(Q8, DamageShowsInTheScale) {
  EXPECT_EQ(scaleBits(pack(block(8319008))), 0x7BFFU);
  for (auto [index, value] : {std::pair{5, 1e7}, {0, kNan}, {31, kNan}, {9, -kInf}}) {
    Array x = block(1);
    x.set(index, value);
    EXPECT_FALSE(std::isfinite(decode(DType::F16, scaleBits(pack(x))))) << value << " at " << index;
  }
}

TEST(Q8, RefusesPartialBlocks) {
  EXPECT_THAT(refusal("q8_0.pack", {{"x", Array(DType::F32, {1, 48})}}),
              testing::HasSubstr("multiple of 32"));
}

} // namespace
} // namespace kiln::test
