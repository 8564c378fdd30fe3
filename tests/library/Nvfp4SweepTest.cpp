// The searches for NVFP4's block scales, against exhaustive ones.

#include "tests/library/Nvfp4Reference.h"

namespace kiln::test {
namespace {

void expectLeastError(const Array &x, double globalAmax, const How &how = {}, int64_t size = 16) {
  const Call call = withAmax(x, globalAmax) + Call{{"BLOCK_SIZE", size}};
  Array found = run("nvfp4.scale_sweep", call, how).at("block_amax");
  const std::vector<Values> blocks = blocksOf(x, size);
  for (size_t i = 0; i < blocks.size(); ++i) {
    Nvfp4Block block(blocks[i], globalAmax, found[i]);
    ASSERT_EQ(found[i], static_cast<float>(globalAmax) * (block.scale / 448)) << "block " << i;
    // Rounding moves each value by up to about 2^-22 of the largest.
    const double rounding = 0x1p-22 * std::sqrt(size) * largestFinite(blocks[i]);
    ASSERT_LE(std::sqrt(block.squaredError),
              std::sqrt(leastSquaredError(blocks[i], globalAmax)) + rounding)
        << "block " << i;
  }
}

/// Sums of outer products, as a calibration gathers them. Channels differ in size by up to 2^12,
/// and share an offset. Some blocks saw too few samples to have a full rank.
Array hessians(int64_t blocks, int64_t size) {
  std::vector<Array> all;
  for (int64_t block = 0; block < blocks; ++block) {
    Array samples = gaussian(DType::F64, {block % 3 == 2 ? 2 : 4 * size, size}, 1, block);
    Values sums(size * size);
    for (int64_t row = 0; row < samples.shape[0]; ++row) {
      Values input = samples.row(row);
      for (int64_t i = 0; i < size; ++i)
        input[i] = std::ldexp(input[i] + static_cast<double>(block % 4), (block * i) % 13);
      for (int64_t i = 0; i < size * size; ++i)
        sums[i] += input[i / size] * input[i % size];
    }
    all.emplace_back(DType::F32, std::vector{size, size}, sums);
  }
  return stack(all);
}

struct Loss {
  double value = 0;
  /// Of its terms, which may cancel. It bounds the rounding.
  double magnitude = 0;

  Loss(const Values &x, const Nvfp4Block &block, const Values &hessian) {
    const Values &errors = block.errors;
    for (size_t i = 0; i < hessian.size(); ++i) {
      const size_t row = i / errors.size(), column = i % errors.size();
      value += errors[row] * hessian[i] * errors[column];
      magnitude +=
          std::abs((std::abs(errors[row]) + std::abs(x[row])) * hessian[i] * errors[column]);
    }
  }
};

Values identity(int64_t size) {
  Values matrix(size * size);
  for (int64_t i = 0; i < size; ++i)
    matrix[i * size + i] = 1;
  return matrix;
}

/// Returns the `block_amax`.
Array expectLeastLoss(const Array &x, double globalAmax, const Array *hessian,
                      const Nvfp4Format &format = {}, const How &how = {}) {
  Call call = withAmax(x, globalAmax) + format.constants();
  if (hessian)
    call.emplace_back("hessian", *hessian);
  Array found = run("nvfp4.scale_sweep", call, how).at("block_amax");
  const std::vector<Values> blocks = blocksOf(x, format.blockSize);
  for (size_t i = 0; i < blocks.size(); ++i) {
    const Values &block = blocks[i];
    const Values weighting = hessian ? hessian->row(static_cast<int64_t>(i) % found.width())
                                     : identity(format.blockSize);
    const auto lossOf = [&](double amax) {
      return Loss(block, Nvfp4Block(block, globalAmax, amax, format), weighting);
    };
    const double amax = largestFinite(block);
    const Values tried = format.fourOverSix ? Values{amax, 1.5 * amax} : everyBlockAmax(globalAmax);
    EXPECT_TRUE(std::ranges::any_of(
        tried, [&](double other) { return std::abs(other - found[i]) <= 0x1p-22 * other; }));
    const Loss chosen = lossOf(found[i]);
    for (double other : tried) {
      const Loss loss = lossOf(other);
      if (!(chosen.value <= loss.value + 0x1p-21 * (chosen.magnitude + loss.magnitude))) {
        ADD_FAILURE() << "block " << i << " is better with " << other << " than " << found[i];
        return found;
      }
    }
  }
  return found;
}

KILN_TEST_EACH_FORM(Nvfp4SweepForms);

TEST_P(Nvfp4SweepForms, IsAsGoodAsAnExhaustiveSearch) {
  Array x = weights(dtype(), 9, 400);
  expectLeastError(x, largestFinite(x.values()), how());
}

TEST(Nvfp4Sweep, PrunesNoWinner) {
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

TEST(Nvfp4Sweep, TakesNarrowRowsAndOtherBlockSizes) {
  for (int64_t size : {4, 16, 64})
    expectLeastError(weights(DType::BF16, 40, size), 200, {}, size);
}

TEST_P(Nvfp4SweepForms, AHessianWeightsTheErrors) {
  Array x = weights(dtype(), 67, 112), hessian = hessians(7, 16);
  expectLeastLoss(x, largestFinite(x.values()), &hessian, {}, how());
}

TEST(Nvfp4Sweep, AHessianPrunesNoWinner) {
  for (int64_t size : {16, 32}) {
    // Heavy tails put small weights beside large inputs, where clipping the others is best.
    Array x = gaussian(DType::F32, {20, 12 * size}, 1, 2), hessian = hessians(12, size);
    for (size_t i = 0; i < x.bits.size(); ++i)
      x.set(i, std::pow(x[i], 3) * (size == 16 ? 0x1p-70 : 0x1p70));
    expectLeastLoss(x, largestFinite(x.values()) / 2, &hessian, {.blockSize = size});
  }
}

TEST(Nvfp4Sweep, AHessianThatIsNotFiniteEndsTheSearch) {
  const Array x = weights(DType::BF16, 3, 16);
  for (double value : {kNan, kInf, 0.0}) {
    const Call call = withAmax(x, 448) + Call{{"hessian", Array(DType::F32, {1, 16, 16}, {value})}};
    for (double amax : run("nvfp4.scale_sweep", call).at("block_amax").values())
      EXPECT_TRUE(amax > 0 && amax <= 448) << amax;
  }
}

TEST_P(Nvfp4SweepForms, FourOverSixTakesTheBetterOfTwo) {
  const Nvfp4Format format{.fourOverSix = true};
  Array x = weights(dtype(), 19, 400);
  const double globalAmax = largestFinite(x.values());
  Array found = expectLeastLoss(x, globalAmax, nullptr, format, how());
  // Given no `block_amax`, the quantisers make the same choice.
  const Nvfp4Matrix expected(x, globalAmax, &found, format);
  const Call call = withAmax(x) + format.constants();
  EXPECT_TRUE(sameBits(run("nvfp4.pack", call, how()), expected.checkpoint));
  EXPECT_TRUE(sameBits(run("nvfp4.fake_quant", call, how()).at("y"), expected.y));
}

TEST(Nvfp4Sweep, FourOverSixTakesAHessian) {
  Array x = weights(DType::BF16, 19, 112), hessian = hessians(7, 16);
  expectLeastLoss(x, largestFinite(x.values()), &hessian, {.fourOverSix = true});
}

TEST(Nvfp4Sweep, EachMatrixOfAStackHasItsOwnHessian) {
  const Array x = weights(DType::BF16, 70, 48), all = hessians(6, 16);
  const Array first = all.slice(0, 0, 3), second = all.slice(0, 3, 6);
  const Call call = {{"x", stack({x, x})}, {"global_amax", list(DType::F32, {200, 300})}};
  EXPECT_TRUE(
      sameBits(run("nvfp4_stacked.scale_sweep", call + Call{{"hessian", stack({first, second})}})
                   .at("block_amax"),
               stack({expectLeastLoss(x, 200, &first), expectLeastLoss(x, 300, &second)})));
  EXPECT_TRUE(
      sameBits(run("nvfp4_stacked.scale_sweep", call).at("block_amax"),
               stack({expectLeastLoss(x, 200, nullptr), expectLeastLoss(x, 300, nullptr)})));
}

} // namespace
} // namespace kiln::test
