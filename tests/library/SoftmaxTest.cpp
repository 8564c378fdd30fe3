#include "tests/library/Scores.h"

namespace kiln::test {
namespace {

void expectLogSoftmax(const Array &y, const Array &x, Shard shard) {
  for (int64_t row = 0; row < x.shape[0]; ++row) {
    Values all = Distribution(x.row(row)).logProbs;
    Values expected(all.begin() + shard.begin, all.begin() + shard.end);
    EXPECT_TRUE(roundsNear(y.dtype, y.row(row), expected, 2e-5)) << "in row " << row;
  }
}

Array gatherStats(const Array &x, const std::vector<Shard> &shards, const How &how) {
  std::vector<Array> stats;
  stats.reserve(shards.size());
  for (Shard shard : shards)
    stats.push_back(run("softmax.shard_stats", {{"x", shard.of(x)}}, how).at("stats"));
  return stack(stats);
}

KILN_TEST_EACH_FORM(SoftmaxForms);

TEST_P(SoftmaxForms, WholeRowsMatchTheDefinition) {
  Array x = maskedLogits(dtype(), 2, 50257, 1);
  expectLogSoftmax(run("softmax.log_softmax", {{"x", x}}, how()).at("y"), x, {0, x.width()});
}

TEST_P(SoftmaxForms, OneToEightUnequalShardsMatchTheDefinition) {
  for (int64_t count = 1; count <= 8; ++count) {
    Array x = maskedLogits(dtype(), 2, count < 8 ? kRaggedVocabulary : kVocabulary, 1);
    std::vector<Shard> shards = unequalShards(x.width(), count);
    Array stats = gatherStats(x, shards, how());
    for (Shard shard : shards) {
      Outputs outputs = run("softmax.apply_stats", {{"x", shard.of(x)}, {"stats", stats}}, how());
      expectLogSoftmax(outputs.at("y"), x, shard);
    }
  }
}

TEST(Softmax, IsAccurateInPlaceOverARealVocabulary) {
  Array x = maskedLogits(DType::F32, 2, kVocabulary, 1);
  for (const Call &call : {Call{{"x", x}}, Call{{"x", x}, {"FAST", true}}})
    expectLogSoftmax(run("softmax.log_softmax", call, {.inPlace = {{"y", "x"}}}).at("y"), x,
                     {0, kVocabulary});
}

TEST(Softmax, EveryShardSubtractsTheSameBits) {
  // Each shard starts with the same logit, so each must start with the same result.
  Array x = gaussian(DType::F32, {1, kRaggedVocabulary}, 3, 1);
  std::vector<Shard> shards = unequalShards(x.width(), 8);
  for (Shard shard : shards)
    x.set(shard.begin, 1.5);
  Array stats = gatherStats(x, shards, {});
  std::vector<uint64_t> firsts;
  for (Shard shard : shards) {
    How how{.warps = firsts.size() % 2 ? 4 : 8, .checked = true};
    firsts.push_back(
        run("softmax.apply_stats", {{"x", shard.of(x)}, {"stats", stats}}, how).at("y").bits[0]);
  }
  EXPECT_EQ(firsts, std::vector(8, firsts[0]));
}

TEST(Softmax, EdgeRows) {
  Array x(DType::BF16, {4, 3},
          {1, kNan, 2, -kInf, -kInf, -kInf, 1e30, 1e30, -kInf, 0, -256, -kInf});
  Values expected(6, kNan);
  expected.insert(expected.end(), {-std::log(2), -std::log(2), -kInf, 0, -256, -kInf});
  EXPECT_TRUE(roundsNear(DType::BF16, run("softmax.log_softmax", {{"x", x}}).at("y").values(),
                         expected, 0));
}

} // namespace
} // namespace kiln::test
