#include "tests/library/Scores.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

using testing::HasSubstr;

const Scoring kPlain{.temperature = 0.75, .scale = 1.25};
const Scoring kCapped{.temperature = 0.75, .scale = 1.25, .softcap = 9};
const Call kEveryOutput = {{"entropy", present},
                           {"log_sum_sq_probs", present},
                           {"mean_logit", present},
                           {"is_top1", present}};

/// f16 takes the softcap, so that the default forms cover both ways to score.
Scoring scoringFor(DType dtype) { return dtype == DType::F16 ? kCapped : kPlain; }

struct Batch {
  Array logits;
  Values targets;
  Scoring scoring{};

  Given target() const { return {"target", list(DType::I64, targets)}; }
  Call arguments(std::optional<Shard> shard = {}) const {
    Call call = scoring.arguments("logit_scale", "softcap") + Call{target()};
    if (!shard)
      return call + Call{{"logits", logits}};
    return call + Call{{"logits", shard->of(logits)}, {"vocab_start", shard->begin}};
  }
};

/// The targets are the first column, the row's largest logit, an ignored one and the last column.
Batch randomBatch(DType dtype, int64_t width, const Scoring &scoring) {
  Array logits = maskedLogits(dtype, 4, width, 1);
  Values row = logits.row(1);
  auto largest = static_cast<double>(std::ranges::max_element(row) - row.begin());
  return {logits, {0, largest, -100, static_cast<double>(width - 1)}, scoring};
}

Outputs forward(const Batch &batch, const How &how = {}) {
  return run("logprob.forward", batch.arguments() + kEveryOutput, how);
}

void expectDefinition(const Outputs &outputs, const Batch &batch, double tolerance = 2e-5) {
  std::map<std::string, Values> expected;
  for (size_t row = 0; row < batch.targets.size(); ++row) {
    Values logits = batch.logits.row(row);
    Distribution p(logits, batch.scoring);
    auto target = static_cast<int64_t>(batch.targets[row]);
    expected["logprob"].push_back(target < 0 ? 0 : p.logProbs[target]);
    expected["log_z"].push_back(p.logZ);
    expected["entropy"].push_back(p.entropy());
    expected["log_sum_sq_probs"].push_back(std::log(p.mean([&](size_t i) { return p.prob(i); })));
    expected["is_top1"].push_back(std::ranges::max_element(logits) - logits.begin() == target);
    std::erase(p.scores, -kInf);
    expected["mean_logit"].push_back(std::reduce(p.scores.begin(), p.scores.end()) /
                                     static_cast<double>(p.scores.size()));
  }
  for (const auto &[name, array] : outputs)
    EXPECT_TRUE(near(array.values(), expected.at(name), name == "entropy" ? 1e-4 : tolerance))
        << name;
}

/// The gradients of a loss with respect to each row's logprob, entropy and log_z.
struct Upstream {
  Values logprob = {1.5, -2, 4, 0.5};
  Values entropy = {0.25, 3, -1, 2};
  Values logZ = {-0.5, 0.125, 0.75, 0};

  Call arguments(const Outputs &saved) const {
    return {{"log_z", saved.at("log_z")},
            {"entropy", saved.at("entropy")},
            {"grad_logprob", list(DType::F32, logprob)},
            {"grad_entropy", list(DType::F32, entropy)},
            {"grad_log_z", list(DType::F32, logZ)}};
  }

  double loss(const Batch &batch, int64_t row, const Values &logits) const {
    Distribution p(logits, batch.scoring);
    auto target = static_cast<int64_t>(batch.targets[row]);
    return (target < 0 ? 0 : logprob[row] * p.logProbs[target]) + entropy[row] * p.entropy() +
           logZ[row] * p.logZ;
  }

  Values gradient(const Batch &batch, int64_t row) const {
    Values result = batch.logits.row(row);
    Distribution p(result, batch.scoring);
    double h = p.entropy();
    double picked = batch.targets[row] < 0 ? 0 : logprob[row];
    for (size_t i = 0; i < result.size(); ++i) {
      double dz = static_cast<double>(i) == batch.targets[row] ? picked : 0;
      if (p.prob(i) > 0)
        dz += p.prob(i) * (logZ[row] - picked - entropy[row] * (p.logProbs[i] + h));
      result[i] = dz * batch.scoring.slope(result[i]);
    }
    return result;
  }
};

Array backward(const Call &call, const How &how = {}) {
  return run("logprob.backward", call, how).at("grad_logits");
}

/// For the loss `sum(upstream * logprob)`.
Array plainBackward(const Batch &batch, const Values &upstream) {
  return backward(batch.arguments() + Call{{"log_z", forward(batch).at("log_z")},
                                           {"grad_logprob", list(DType::F32, upstream)}});
}

Array foldShard(const Batch &batch, Shard shard, const Call &more = {}, const How &how = {}) {
  return run("logprob.fold", batch.arguments(shard) + more, how).at("state");
}

Outputs finish(const Batch &batch, const Array &state, const Call &outputs = kEveryOutput) {
  return run("logprob.finish", Call{{"state", state}, batch.target()} + outputs);
}

Array merge(const std::vector<Array> &states) {
  return run("logprob.merge", {{"states", stack(states)}}).at("state");
}

KILN_TEST_EACH_FORM(LogprobForms);

TEST_P(LogprobForms, ForwardAndBackwardMatchTheDefinition) {
  Batch batch = randomBatch(dtype(), kRaggedVocabulary, scoringFor(dtype()));
  Outputs outputs = forward(batch, how());
  expectDefinition(outputs, batch);
  Array gradient = backward(batch.arguments() + Upstream().arguments(outputs), how());
  for (int64_t row = 0; row < 4; ++row)
    EXPECT_TRUE(isGradient(gradient, row, Upstream().gradient(batch, row)));
}

TEST_P(LogprobForms, ChunksFoldInPlaceToTheWholeRow) {
  Batch batch = randomBatch(dtype(), kRaggedVocabulary, scoringFor(dtype()));
  std::vector<Shard> chunks = unequalShards(kRaggedVocabulary, 3);
  Array state = foldShard(batch, chunks[1], {}, how());
  How inPlace = how();
  inPlace.inPlace = {{"state", "previous"}};
  for (Shard chunk : {chunks[2], chunks[0]})
    state = foldShard(batch, chunk, {{"previous", state}}, inPlace);
  expectDefinition(finish(batch, state), batch);
}

TEST(Logprob, IsAccurateOverARealVocabulary) {
  Batch batch = randomBatch(DType::BF16, kVocabulary, {});
  Outputs outputs = run("logprob.forward", batch.arguments() + Call{{"entropy", present}});
  expectDefinition(outputs, batch);
  Array gradient = backward(batch.arguments() + Upstream().arguments(outputs),
                            {.inPlace = {{"grad_logits", "logits"}}});
  for (int64_t row = 0; row < 4; ++row)
    EXPECT_TRUE(isGradient(gradient, row, Upstream().gradient(batch, row)));
}

TEST(Logprob, FastIsCloseToTheDefinition) {
  Batch batch = randomBatch(DType::BF16, kVocabulary, {});
  Call call = batch.arguments() + Call{{"FAST", true}};
  Outputs outputs = run("logprob.forward", call + Call{{"entropy", present}});
  expectDefinition(outputs, batch);
  EXPECT_TRUE(
      isGradient(backward(call + Upstream().arguments(outputs)), 0, Upstream().gradient(batch, 0)));
}

TEST(Logprob, FastWithASoftcapIsAsGoodAsItsTanh) {
  Batch batch = randomBatch(DType::BF16, kVocabulary, kCapped);
  Outputs outputs = run("logprob.forward", batch.arguments() + Call{{"FAST", true}});
  // Scores of up to 12 are each off by 2^-11 of themselves, and logprob is a difference of two.
  expectDefinition(outputs, batch, 2 * 12 * 0x1p-11);
}

TEST_P(LogprobForms, GradientMatchesFiniteDifferences) {
  Batch batch{gaussian(dtype(), {4, 37}, 3, 2), {3, 36, -1, 0}, scoringFor(dtype())};
  Array gradient = backward(batch.arguments() + Upstream().arguments(forward(batch, how())), how());
  for (int64_t row = 0; row < 4; ++row) {
    auto loss = [&](const Values &logits) { return Upstream().loss(batch, row, logits); };
    EXPECT_TRUE(isGradient(gradient, row, centralDifferences(loss, batch.logits.row(row))));
  }
}

TEST(Logprob, OneToEightUnequalShardsMatchTheDefinition) {
  for (int64_t count = 1; count <= 8; ++count) {
    SCOPED_TRACE(count);
    Batch batch = randomBatch(DType::BF16, count < 8 ? kRaggedVocabulary : kVocabulary, kPlain);
    std::vector<Array> states;
    for (Shard shard : unequalShards(batch.logits.width(), count))
      states.push_back(foldShard(batch, shard));
    Outputs outputs = finish(batch, merge(states));
    expectDefinition(outputs, batch);

    Array whole = backward(batch.arguments() + Upstream().arguments(outputs));
    EXPECT_TRUE(isGradient(whole, 0, Upstream().gradient(batch, 0)));
    for (Shard shard : unequalShards(batch.logits.width(), count))
      EXPECT_TRUE(sameBits(backward(batch.arguments(shard) + Upstream().arguments(outputs)),
                           shard.of(whole)));
  }
}

TEST(Logprob, RanksWithDifferentSchedulesEndWithTheSameBits) {
  Batch batch = randomBatch(DType::BF16, kRaggedVocabulary, kPlain);
  std::vector<Array> states;
  for (Shard shard : unequalShards(kRaggedVocabulary, 5))
    states.push_back(foldShard(batch, shard));
  EXPECT_TRUE(sameBits(run("logprob.merge", {{"states", stack(states)}}, {.warps = 1}).at("state"),
                       merge(states)));
}

TEST(Logprob, ABriefStateServesLogprobAndEntropyOnly) {
  Batch batch = randomBatch(DType::BF16, kRaggedVocabulary, kPlain);
  std::vector<Array> states;
  for (Shard shard : {Shard{0, 9001}, Shard{9001, 9001}, Shard{9001, kRaggedVocabulary}})
    states.push_back(foldShard(batch, shard, {{"STATE", 5}}));
  Array state = merge(states);
  expectDefinition(finish(batch, state, {{"entropy", present}}), batch);
  EXPECT_THAT(refusal("logprob.finish", {{"state", state}, batch.target(), {"is_top1", present}}),
              HasSubstr("need a state of 11 columns"));
}

TEST(Logprob, ShardEdges) {
  Batch batch{Array(DType::BF16, {4, 7}), {0, 3, 4, 6}};
  Outputs outputs = finish(batch, merge({foldShard(batch, {0, 4}), foldShard(batch, {4, 7})}));
  EXPECT_TRUE(near(outputs.at("logprob").values(), Values(4, -1.945910), 1e-6));
  EXPECT_EQ(outputs.at("is_top1").values(), (Values{1, 0, 0, 0}));

  Array expected(DType::BF16, {4, 7}, {-1.0 / 7});
  for (int index : {0, 7 + 3, 14 + 4, 21 + 6})
    expected.set(index, 6.0 / 7);
  Call upstream = {{"log_z", outputs.at("log_z")}, {"grad_logprob", Array(DType::F32, {4}, {1})}};
  for (Shard shard : {Shard{0, 4}, Shard{4, 7}})
    EXPECT_TRUE(sameBits(backward(batch.arguments(shard) + upstream), shard.of(expected)));
}

TEST(Logprob, AThousandBf16ChunksAreSummedInF32) {
  Batch batch{Array(DType::BF16, {1, 1024}), {1023}};
  Array first = foldShard(batch, {0, 1});
  std::vector<Array> states(1023, first);
  states.push_back(foldShard(batch, {1023, 1024}));
  EXPECT_NEAR(std::exp(-finish(batch, merge(states)).at("logprob")[0]), 1024, 1e-2);
}

TEST(Logprob, ZeroProbabilitiesAddNothing) {
  Batch masked{Array(DType::BF16, {1, 4}, {2, -kInf, 2, -kInf}), {0}};
  Batch extreme{Array(DType::F16, {1, 2}, {60000, -60000}), {1}};
  Upstream upstream{{1}, {1}, {0}};
  for (const auto &[batch, entropy, gradient] :
       {std::tuple{masked, 0.693147, Values{0.5, 0, -0.5, 0}},
        std::tuple{extreme, 0.0, Values{-1, 1}}}) {
    Outputs outputs = forward(batch);
    EXPECT_NEAR(outputs.at("entropy")[0], entropy, 1e-6);
    EXPECT_TRUE(
        near(backward(batch.arguments() + upstream.arguments(outputs)).values(), gradient, 1e-6));
  }
}

TEST(Logprob, HugeLogitsKeepTheirDifferences) {
  Batch batch{
      Array(DType::BF16, {3, 3}, {1e30, 1e30, 0, -3.3e38, -3.3e38, -3.3e38, 3e38, 0, -3e38}),
      {1, 2, 0},
      {.temperature = 0.001}};
  Outputs outputs = forward(batch);
  EXPECT_TRUE(near(outputs.at("logprob").values(), {-std::log(2), -std::log(3), 0}, 1e-6));
  EXPECT_TRUE(near(outputs.at("entropy").values(), {std::log(2), std::log(3), 0}, 1e-6));
}

TEST(Logprob, RowsWithNoDistributionGiveNan) {
  Batch batch{Array(DType::BF16, {5, 3},
                    {1, kNan, 2, -kInf, -kInf, -kInf, 1, 2, 3, kNan, kNan, kNan, 1, -kInf, 1}),
              {0, 0, 3, -1, 1}};
  Outputs outputs = forward(batch);
  EXPECT_TRUE(near(outputs.at("logprob").values(), {kNan, kNan, kNan, 0, -kInf}, 0));
  EXPECT_EQ(outputs.at("is_top1").values(), Values(5, 0));
  for (const char *name : {"log_z", "entropy", "log_sum_sq_probs", "mean_logit"})
    EXPECT_TRUE(near(outputs.at(name).slice(0, 0, 2).values(), {kNan, kNan}, 0)) << name;
  EXPECT_EQ(plainBackward(batch, {1, 1, 1, kNan, 1}).row(3), Values(3, 0));
}

TEST(Logprob, OnlyTheFirstMaximumOfTheRawLogitsIsTop1) {
  // The softcap makes all three scores equal.
  Batch batch{
      Array(DType::F32, {3, 3}, {500, 600, 600, 500, 600, 600, 500, 600, 600}), {0, 1, 2}, kCapped};
  EXPECT_EQ(forward(batch).at("is_top1").values(), (Values{0, 1, 0}));
}

TEST(Logprob, IgnoredRows) {
  Batch batch{Array(DType::BF16, {3, 4}), {-100, 1, 2}};
  EXPECT_EQ(plainBackward(batch, {0, 2, 3}).values(),
            (Values{0, 0, 0, 0, -0.5, 1.5, -0.5, -0.5, -0.75, -0.75, 2.25, -0.75}));
}

TEST(Logprob, NoTargetOutsideTheVocabularyIsTakenForAColumn) {
  // The logits are 0, as a masked load is. The last three targets are 1 or 0 in their low bits.
  Batch batch{Array(DType::BF16, {7, 4}), {-1, -100, 4, 6, 0x1p32 + 1, -0x1p32 + 1, -0x1p63}};
  Outputs sharded = finish(batch, merge({foldShard(batch, {0, 1}), foldShard(batch, {1, 4})}));
  for (const Outputs &outputs : {forward(batch), sharded}) {
    EXPECT_TRUE(near(outputs.at("logprob").values(), {0, 0, kNan, kNan, kNan, 0, 0}, 0));
    EXPECT_EQ(outputs.at("is_top1").values(), Values(7, 0));
  }
  Array gradient = plainBackward(batch, Values(7, 1));
  for (int row : {0, 1, 5, 6})
    EXPECT_EQ(gradient.row(row), Values(4, 0)) << row;
  for (int row : {2, 3, 4})
    EXPECT_EQ(gradient.row(row), Values(4, -0.25)) << row;
}

TEST(Logprob, StridesAndWarpsDoNotChangeTheBits) {
  Batch batch = randomBatch(DType::BF16, kRaggedVocabulary, kPlain);
  Outputs outputs = forward(batch);
  Call call = batch.arguments() + Call{{"log_z", outputs.at("log_z")}};
  Array ones(DType::F32, {4}, {1});
  Array gradient = backward(call + Call{{"grad_logprob", ones}});
  for (const How &how : {How{.layout = Layout::Padded, .warps = 16, .checked = true},
                         How{.layout = Layout::Transposed, .warps = 4}}) {
    EXPECT_TRUE(sameBits(forward(batch, how), outputs));
    EXPECT_TRUE(
        sameBits(backward(call + Call{{"grad_logprob", ones, Layout::Broadcast}}, how), gradient));
  }
}

TEST(Logprob, ASequenceWithoutItsLastPositionIsReadWhereItLies) {
  // Of logits [2, 5, 8][:, :-1], each sequence is a matrix, and so is each position.
  Array all = gaussian(DType::F32, {2, 5, 8}, 3, 3);
  std::vector<float> memory(all.bits.size());
  std::ranges::copy(all.values(), memory.begin());
  std::array<int64_t, 2> targets = {7, 0};
  for (int64_t position = 0; position < 4; ++position) {
    std::array<float, 2> logprob{}, logZ{};
    Module::fromLibrary("logprob").kernel("forward").launch(
        {Tensor(&memory[position * 8], {2, 8}, {40, 1}), Tensor(targets.data(), {2}),
         Tensor(logprob.data(), {2}), Tensor(logZ.data(), {2})});
    Batch copy{Array(DType::F32, {2, 8}, all.slice(1, position, position + 1).values()), {7, 0}};
    EXPECT_EQ(run("logprob.forward", copy.arguments()).at("logprob").values(),
              (Values{logprob[0], logprob[1]}));
  }
}

TEST(Logprob, RefusesBadScalars) {
  auto message = [](const Scoring &scoring) {
    return refusal("logprob.forward",
                   Batch{Array(DType::F32, {1, 3}), {0}, scoring}.arguments() + kEveryOutput);
  };
  EXPECT_THAT(message({.temperature = 0, .softcap = 1}), HasSubstr("temperature must be positive"));
  EXPECT_THAT(message({.scale = kNan, .softcap = 1}), HasSubstr("scale must be positive"));
  EXPECT_THAT(message({.softcap = -1}), HasSubstr("softcap must be positive"));

  Array one = list(DType::F32, {1});
  EXPECT_THAT(refusal("logprob.backward",
                      Batch{Array(DType::F32, {1, 3}), {0}}.arguments() +
                          Call{{"log_z", one}, {"grad_logprob", one}, {"grad_entropy", one}}),
              HasSubstr("grad_entropy needs entropy"));
}

} // namespace
} // namespace kiln::test
