#include "tests/library/Scores.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

using testing::HasSubstr;

constexpr int64_t kRows = 5, kHidden = 72, kTokens = 601;

struct Head {
  Array hidden, weight, bias;
  Values targets = {0, 300, -100, kTokens - 1, kTokens};
  Scoring scoring{.temperature = 0.75, .scale = 1.25};

  explicit Head(DType dtype)
      : hidden(gaussian(dtype, {kRows, kHidden}, 1, 1)),
        weight(gaussian(dtype, {kTokens, kHidden}, 0.25, 2)),
        bias(gaussian(DType::F32, {kTokens}, 1, 3)) {}

  Values logits(int64_t row) const {
    Values result = bias.values();
    const Values own = hidden.row(row);
    for (int64_t token = 0; token < kTokens; ++token)
      result[token] += std::inner_product(own.begin(), own.end(), weight.row(token).begin(), 0.0);
    return result;
  }

  Given target() const { return {"target", list(DType::I64, targets)}; }
  Call operands(Shard shard = {0, kTokens}) const {
    return {{"hidden", hidden},
            {"weight", weight.slice(0, shard.begin, shard.end)},
            {"bias", bias.slice(0, shard.begin, shard.end)}};
  }

  Array state(Shard shard, int64_t fields, const How &how = {}) const {
    const Call place = {target(), {"vocab_start", shard.begin}};
    const Call scored =
        place + scoring.arguments("logit_scale", "softcap") + Call{{"PART", fields}};
    const Call found = {{"picked", run("head.pick", operands(shard) + place, how).at("picked")},
                        {"parts", run("head.fold", operands(shard) + scored, how).at("parts")},
                        {"V", shard.end - shard.begin}};
    return run("head.merge", found + scored).at("state");
  }

  Outputs finish(const Array &state, const Call &outputs = {}) const {
    return run("logprob.finish", Call{{"state", state}, target()} + outputs);
  }
};

void expectDefinition(const Head &head, const Outputs &outputs) {
  std::map<std::string, Values> expected;
  for (int64_t row = 0; row < kRows; ++row) {
    const Values logits = head.logits(row);
    Distribution p(logits, head.scoring);
    const auto target = static_cast<int64_t>(head.targets[row]);
    expected["logprob"].push_back(target < 0 ? 0 : target < kTokens ? p.logProbs[target] : kNan);
    expected["log_z"].push_back(p.logZ);
    expected["entropy"].push_back(p.entropy());
    expected["is_top1"].push_back(std::ranges::max_element(logits) - logits.begin() == target);
    std::erase(p.scores, -kInf);
    expected["mean_logit"].push_back(std::reduce(p.scores.begin(), p.scores.end()) /
                                     static_cast<double>(p.scores.size()));
  }
  for (const auto &[name, array] : outputs)
    EXPECT_TRUE(near(array.values(), expected.at(name), 2e-5)) << name;
}

TEST(Head, MatchesTheDefinition) {
  const Head head(DType::BF16);
  const Outputs outputs = head.finish(head.state({0, kTokens}, 3), {{"entropy", present}});
  expectDefinition(head, outputs);
  EXPECT_TRUE(
      sameBits(head.finish(head.state({0, kTokens}, 2)).at("logprob"), outputs.at("logprob")));
}

TEST(Head, ShardsWithASoftcapGiveEveryOutput) {
  Head head(DType::F16);
  head.scoring.softcap = 9;
  for (int64_t token = 310; token < 590; ++token)
    head.bias.set(token, -kInf);
  const Values first = head.logits(0);
  head.targets[0] = static_cast<double>(std::ranges::max_element(first) - first.begin());
  std::vector<Array> states;
  for (const Shard shard : {Shard{0, 301}, Shard{301, kTokens}})
    states.push_back(head.state(shard, 8, {.layout = Layout::Padded}));
  const Array state = run("logprob.merge", {{"states", stack(states)}}).at("state");
  expectDefinition(
      head,
      head.finish(state, {{"entropy", present}, {"mean_logit", present}, {"is_top1", present}}));
}

TEST(Head, PicksTheVeryLogitsThatItProjects) {
  const Head head(DType::BF16);
  const Array logits = run("head.project", head.operands()).at("logits");
  const Array picked = run("head.pick", head.operands() + Call{head.target()}).at("picked");
  const std::array<int64_t, kRows> nearest = {0, 300, 0, kTokens - 1, kTokens - 1};
  for (int64_t row = 0; row < kRows; ++row) {
    EXPECT_TRUE(near(logits.row(row), head.logits(row), 1e-5));
    EXPECT_EQ(picked[row], logits.row(row)[nearest[row]]);
  }
}

TEST(Head, RefusesPartsThatCannotServe) {
  const Head head(DType::BF16);
  EXPECT_THAT(refusal("head.fold", head.operands() + Call{head.target(), {"PART", 4}}),
              HasSubstr("a part has 2, 3 or 8 fields"));
  const Call brief = {{"parts", Array(DType::F32, {kRows, 3, 3})},
                      {"picked", Array(DType::F32, {kRows})},
                      head.target(),
                      {"V", kTokens}};
  EXPECT_THAT(refusal("head.merge", brief + Call{{"STATE", 11}}), HasSubstr("needs parts of 8"));
}

} // namespace
} // namespace kiln::test
