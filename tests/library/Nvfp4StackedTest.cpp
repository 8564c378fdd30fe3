// Each matrix of a stack is quantised as it would be alone.

#include "tests/library/Nvfp4Reference.h"

namespace kiln::test {
namespace {

constexpr int64_t kRows = 19;

struct Experts {
  std::vector<Array> matrices;
  Values amax;

  Experts(DType dtype, int64_t width) {
    for (unsigned expert = 0; expert < 3; ++expert) {
      matrices.push_back(gaussian(dtype, {kRows, width}, 1 + 7 * expert, expert));
      amax.push_back(largestFinite(matrices.back().values()));
    }
  }

  Call call(double shareOfAmax = 1) const {
    Values shares = amax;
    for (double &value : shares)
      value *= shareOfAmax;
    return {{"x", stack(matrices)}, {"global_amax", list(DType::F32, shares)}};
  }

  /// The stacked outputs of `pack`, and `y`.
  Outputs expected(const Array *blockAmax = nullptr) const {
    std::map<std::string, std::vector<Array>> parts;
    for (size_t expert = 0; expert < matrices.size(); ++expert) {
      const Nvfp4Matrix matrix(matrices[expert], amax[expert], blockAmax);
      parts["y"].push_back(matrix.y);
      for (const auto &[name, array] : matrix.checkpoint)
        parts[name].push_back(array);
    }
    Outputs stacked;
    for (const auto &[name, arrays] : parts)
      stacked[name] = stack(arrays);
    return stacked;
  }
};

KILN_TEST_EACH_FORM(Nvfp4StackedForms);

TEST_P(Nvfp4StackedForms, FakeQuantMatchesTheDefinition) {
  for (int64_t width : {400, 1021}) {
    const Experts experts(dtype(), width);
    EXPECT_TRUE(sameBits(run("nvfp4_stacked.fake_quant", experts.call(), how()).at("y"),
                         experts.expected().at("y")));
  }
}

TEST(Nvfp4Stacked, StaticScalesMatchTheDefinition) {
  const Experts experts(DType::BF16, 400);
  const Array blockAmax = anyBlockAmax(kRows, 25);
  const Call call = experts.call() + Call{{"block_amax", stack({blockAmax, blockAmax, blockAmax})}};
  EXPECT_TRUE(sameBits(run("nvfp4_stacked.fake_quant_static", call).at("y"),
                       experts.expected(&blockAmax).at("y")));
}

TEST(Nvfp4Stacked, PackAndUnpackMatchTheDefinition) {
  const Experts experts(DType::BF16, 400);
  Outputs checkpoint = experts.expected();
  const Array y = checkpoint.extract("y").mapped();
  EXPECT_TRUE(sameBits(run("nvfp4_stacked.pack", experts.call(), {.checked = true}), checkpoint));
  EXPECT_TRUE(sameBits(run("nvfp4_stacked.unpack", callOf(checkpoint)).at("y"), y));
}

TEST(Nvfp4Stacked, EachMatrixHasItsOwnAmax) {
  for (int64_t width : {400, 1021}) {
    const Experts experts(DType::BF16, width);
    const Call call = {{"x", stack(experts.matrices)}, {"amax", list(DType::F32, {0, 0, 0})}};
    EXPECT_EQ(run("nvfp4_stacked.amax", call).at("amax").values(), experts.amax);
  }
}

TEST(Nvfp4Stacked, EachMatrixClipsItsOwnGradient) {
  const Experts experts(DType::BF16, 400);
  const Array x = stack(experts.matrices), ones(DType::BF16, x.shape, {1});
  Array expected = ones;
  for (size_t i = 0; i < x.bits.size(); ++i)
    expected.set(i, std::abs(x[i]) <= experts.amax[i / (kRows * 400)] / 4 ? 1 : 0);
  const Call call = experts.call(0.25) + Call{{"grad_y", ones}};
  EXPECT_TRUE(sameBits(run("nvfp4_stacked.fake_quant_backward", call).at("grad_x"), expected));
}

} // namespace
} // namespace kiln::test
