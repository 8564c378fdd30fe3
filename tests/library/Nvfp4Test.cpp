#include "tests/library/Nvfp4Reference.h"
#include "tests/library/Run.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

using testing::HasSubstr;

/// What `pack` and `fake_quant` must give. `packed` is right only for whole blocks.
struct Reference {
  Outputs checkpoint;
  Array y;

  Reference(const Array &x, double globalAmax, const Array *blockAmax = nullptr) {
    Values scales, bytes, values;
    for (int64_t row = 0; row < x.shape[0]; ++row) {
      Values all = x.row(row);
      for (size_t start = 0; start < all.size(); start += 16) {
        auto part = std::span(all).subspan(start, std::min<size_t>(16, all.size() - start));
        Nvfp4Block block(part, globalAmax,
                         blockAmax ? (*blockAmax)[scales.size()] : largestFinite(part));
        checkpoint["global_scale"] = scalar(block.globalScale);
        scales.push_back(block.scale);
        values.insert(values.end(), block.values.begin(), block.values.end());
        for (size_t i = 0; i + 1 < part.size(); i += 2)
          bytes.push_back(static_cast<double>(encode(DType::F4E2M1, block.codes[i]) |
                                              encode(DType::F4E2M1, block.codes[i + 1]) << 4));
      }
    }
    checkpoint["scale"] = Array(DType::F8E4M3, {x.shape[0], (x.width() + 15) / 16}, scales);
    checkpoint["packed"] = Array(DType::U8, {x.shape[0], x.width() / 2}, bytes);
    y = Array(x.dtype, x.shape, values);
  }
};

/// Blocks whose sizes span more than the scales do, with zeros of both signs.
Array weights(DType dtype, int64_t rows, int64_t width) {
  Array x = gaussian(dtype, {rows, width}, 1, 1);
  for (size_t i = 0; i < x.bits.size(); ++i)
    x.set(i, i % 61 == 0 ? 0 * x[i] : std::ldexp(x[i], 6 - static_cast<int>(i / 16 % 23)));
  return x;
}

Call withAmax(const Array &x, std::optional<double> globalAmax = {}) {
  return {{"x", x}, {"global_amax", scalar(globalAmax.value_or(largestFinite(x.values())))}};
}

Array unpack(const Outputs &checkpoint, DType dtype, const How &how = {}) {
  Call call = {{"T", dtype}};
  for (const auto &[name, array] : checkpoint)
    call.emplace_back(name.c_str(), array);
  return run("nvfp4.unpack", call, how).at("y");
}

/// Checks `pack`, `unpack` and the matching fake quantiser, and returns the values.
Array expectDefinition(const Array &x, double globalAmax, const How &how = {},
                       const Array *blockAmax = nullptr) {
  Reference expected(x, globalAmax, blockAmax);
  Call call = withAmax(x, globalAmax);
  if (blockAmax)
    call.emplace_back("block_amax", *blockAmax);
  if (x.width() % 16 == 0) {
    EXPECT_TRUE(sameBits(run("nvfp4.pack", call, how), expected.checkpoint));
    EXPECT_TRUE(sameBits(unpack(expected.checkpoint, x.dtype, how), expected.y));
  }
  Array y = run(blockAmax ? "nvfp4.fake_quant_static" : "nvfp4.fake_quant", call, how).at("y");
  EXPECT_TRUE(sameBits(y, expected.y));
  return y;
}

void expectLeastError(const Array &x, double globalAmax, const How &how = {}) {
  Array found = run("nvfp4.scale_sweep", withAmax(x, globalAmax), how).at("block_amax");
  Values all = x.values();
  for (size_t i = 0; i < found.bits.size(); ++i) {
    auto part = std::span(all).subspan(i * 16, 16);
    Nvfp4Block block(part, globalAmax, found[i]);
    ASSERT_EQ(found[i], static_cast<float>(globalAmax) * (block.scale / 448)) << "block " << i;
    // Rounding moves each of the 16 values by up to about 2^-22 of the largest.
    ASSERT_LE(std::sqrt(block.squaredError),
              std::sqrt(leastSquaredError(part, globalAmax)) + 0x1p-20 * largestFinite(part))
        << "block " << i;
  }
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
    Array blockAmax = weights(DType::F32, 19, 69);
    for (size_t i = 0; i < blockAmax.bits.size(); ++i)
      blockAmax.set(i, std::abs(blockAmax[i]));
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

TEST_P(Nvfp4Forms, SweepIsAsGoodAsAnExhaustiveSearch) {
  Array x = weights(dtype(), 9, 400);
  expectLeastError(x, largestFinite(x.values()), how());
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
  expectLeastError(weights(DType::BF16, 40, 16), 200);
}

/// Long rows that end in a part of a block are cut into patches, several across and several down.
TEST(Nvfp4, PatchesCoverRaggedRows) {
  for (int64_t width : {1000, 1021}) {
    Array x = weights(DType::BF16, 37, width);
    Array blockAmax = weights(DType::F32, 37, (width + 15) / 16);
    for (size_t i = 0; i < blockAmax.bits.size(); ++i)
      blockAmax.set(i, std::abs(blockAmax[i]));
    expectDefinition(x, 200, {.checked = true});
    expectDefinition(x, 200, {}, &blockAmax);
    for (int64_t place : {int64_t{0}, 6 * width + 700, 31 * width - 1, 37 * width - 1}) {
      Array peaked = x;
      peaked.set(place, -4096);
      EXPECT_EQ(run("nvfp4.amax", {{"x", peaked}, {"amax", scalar(0)}}).at("amax")[0], 4096);
    }
  }
}

TEST(Nvfp4, SweepPrunesNoWinner) {
  // Outliers, blocks of one value, and blocks that some scale fits exactly, at many sizes.
  Array x = gaussian(DType::F32, {9, 400}, 1, 2);
  for (size_t i = 0; i < x.bits.size(); ++i) {
    size_t block = i / 16;
    std::array kinds = {std::pow(x[i], 5), x[block * 16],
                        decode(DType::F4E2M1, i % (block % 8 + 1)),
                        i % 16 ? 1 : 1 + static_cast<double>(block) / 20, x[i] * 1e-4};
    x.set(i, kinds.at(block % kinds.size()));
  }
  for (double size : {1.0, 0x1p-90, 0x1p90}) {
    Array sized = x;
    for (size_t i = 0; i < x.bits.size(); ++i)
      sized.set(i, x[i] * size);
    expectLeastError(sized, largestFinite(sized.values()), {.layout = Layout::Transposed});
    expectLeastError(sized, 2 * size, {.layout = Layout::Transposed});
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
                HasSubstr("multiple of 16"));
}

} // namespace
} // namespace kiln::test
