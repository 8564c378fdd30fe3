#include "tests/library/Scores.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

using testing::HasSubstr;

constexpr std::array kBetas = {0.0, 0.25, 1.0};
const Values kUpstream = {1.5, -2, 0.5};

struct Models {
  Array student;
  Array teacher;
  Scoring studentScoring{};
  Scoring teacherScoring{};

  int64_t rows() const { return student.shape[0]; }
  Models part(Shard shard) const {
    return {shard.of(student), shard.of(teacher), studentScoring, teacherScoring};
  }
  Call arguments() const {
    return Call{{"student", student}, {"teacher", teacher}} +
           studentScoring.arguments("student_scale", "student_softcap") +
           teacherScoring.arguments("teacher_scale", "teacher_softcap");
  }
};

Models randomModels(DType dtype, int64_t width, bool capped = false) {
  Models models{maskedLogits(dtype, 3, width, 1), maskedLogits(dtype, 3, width, 2),
                Scoring{.temperature = 1.5, .scale = 1.25},
                Scoring{.temperature = 1.5, .scale = 1.75}};
  if (capped) {
    models.studentScoring.softcap = 9;
    models.teacherScoring.softcap = 20;
  }
  return models;
}

/// One row, by the definitions.
struct Reference {
  Distribution s;
  Distribution p;
  double beta;

  Reference(const Models &models, int64_t row, double beta, const Values &student)
      : s(student, models.studentScoring), p(models.teacher.row(row), models.teacherScoring),
        beta(beta) {}
  Reference(const Models &models, int64_t row, double beta)
      : Reference(models, row, beta, models.student.row(row)) {}

  /// log(side / m). The mixture is S at beta 0 and P at beta 1.
  double logRatio(const Distribution &side, size_t i) const {
    return side.logProbs[i] - std::log((1 - beta) * s.prob(i) + beta * p.prob(i));
  }
  double fromMixture(const Distribution &side) const {
    return side.mean([&](size_t i) { return logRatio(side, i); });
  }
  double divergence() const {
    if (beta == 0 || beta == 1)
      return fromMixture(beta == 0 ? p : s);
    return beta * fromMixture(p) + (1 - beta) * fromMixture(s);
  }
  Values scoreGradient() const {
    Values result(s.scores.size());
    double centre = fromMixture(s);
    for (size_t i = 0; i < result.size(); ++i) {
      if (beta == 0)
        result[i] = s.prob(i) - p.prob(i);
      else if (s.prob(i) > 0)
        result[i] = (beta == 1 ? 1 : 1 - beta) * s.prob(i) * (logRatio(s, i) - centre);
    }
    return result;
  }
};

Outputs forward(const Models &models, double beta, const How &how = {}, const Call &more = {}) {
  return run("divergence.forward",
             models.arguments() + Call{{"beta", beta}, {"entropy", present}} + more, how);
}

Array backward(const Models &models, double beta, const Outputs &outputs, const How &how = {},
               const Call &more = {}) {
  Call call = {{"saved", outputs.at("saved")},
               {"grad_divergence", Array(DType::F32, {models.rows()}, kUpstream)},
               {"beta", beta}};
  return run("divergence.backward", models.arguments() + call + more, how).at("grad_student");
}

void expectDefinition(const Models &models, double beta, const Outputs &outputs,
                      const Array &gradient) {
  SCOPED_TRACE(testing::Message() << "beta " << beta);
  for (int64_t row = 0; row < models.rows(); ++row) {
    Reference reference(models, row, beta);
    EXPECT_NEAR(outputs.at("divergence")[row], reference.divergence(), 1e-4);
    EXPECT_NEAR(outputs.at("entropy")[row], reference.s.entropy(), 1e-4);
    Values expected = reference.scoreGradient();
    Values logits = models.student.row(row);
    for (size_t i = 0; i < expected.size(); ++i)
      expected[i] *= kUpstream[row] * models.studentScoring.slope(logits[i]);
    EXPECT_TRUE(isGradient(gradient, row, expected));
  }
}

/// Ends a chunked or sharded run, with a second round over the parts where beta needs one.
Outputs finish(const Models &models, const std::vector<Shard> &parts, const Array &state,
               double beta, const How &how = {}) {
  Call call = {{"state", state}, {"beta", beta}};
  if (beta > 0 && beta < 1) {
    std::vector<Array> mixtures;
    mixtures.reserve(parts.size());
    for (Shard part : parts)
      mixtures.push_back(
          run("divergence.mix", models.part(part).arguments() + call, how).at("mixture"));
    call.emplace_back("mixtures", stack(mixtures));
  }
  return run("divergence.finish", call + Call{{"entropy", present}});
}

KILN_TEST_EACH_FORM(DivergenceForms);

TEST_P(DivergenceForms, ForwardAndBackwardMatchTheDefinition) {
  Models models = randomModels(dtype(), kRaggedVocabulary, dtype() == DType::F32);
  for (double beta : kBetas) {
    Outputs outputs = forward(models, beta, how());
    expectDefinition(models, beta, outputs, backward(models, beta, outputs, how()));
  }
}

TEST_P(DivergenceForms, ChunksFoldInPlaceToTheWholeRow) {
  Models models = randomModels(dtype(), kRaggedVocabulary, dtype() == DType::F32);
  std::vector<Shard> chunks = unequalShards(kRaggedVocabulary, 3);
  Array state = run("divergence.fold", models.part(chunks[0]).arguments(), how()).at("state");
  How inPlace = how();
  inPlace.inPlace = {{"state", "previous"}};
  for (Shard chunk : {chunks[1], chunks[2]})
    state =
        run("divergence.fold", models.part(chunk).arguments() + Call{{"previous", state}}, inPlace)
            .at("state");
  for (double beta : kBetas) {
    Outputs outputs = finish(models, chunks, state, beta, how());
    expectDefinition(models, beta, outputs, backward(models, beta, outputs, how()));
  }
}

TEST(Divergence, IsAccurateOverARealVocabulary) {
  Models models{gaussian(DType::BF16, {1, kVocabulary}, 3, 1),
                gaussian(DType::BF16, {1, kVocabulary}, 3, 2)};
  for (const Call &arithmetic : {Call{}, Call{{"FAST", true}}}) {
    for (double beta : kBetas) {
      Outputs outputs = forward(models, beta, {}, arithmetic);
      How inPlace{.inPlace = {{"grad_student", "student"}}};
      expectDefinition(models, beta, outputs, backward(models, beta, outputs, inPlace, arithmetic));
    }
  }
}

TEST_P(DivergenceForms, GradientMatchesFiniteDifferences) {
  Models models = randomModels(dtype(), 37, dtype() == DType::F32);
  for (double beta : kBetas) {
    auto loss = [&](const Values &student) {
      return kUpstream[0] * Reference(models, 0, beta, student).divergence();
    };
    EXPECT_TRUE(isGradient(backward(models, beta, forward(models, beta, how()), how()), 0,
                           centralDifferences(loss, models.student.row(0))))
        << "beta " << beta;
  }
}

TEST(Divergence, OneToEightUnequalShardsMatchTheDefinition) {
  for (int64_t count = 1; count <= 8; ++count) {
    SCOPED_TRACE(count);
    Models models = randomModels(DType::BF16, count < 8 ? kRaggedVocabulary : kVocabulary);
    std::vector<Shard> shards = unequalShards(models.student.width(), count);
    std::vector<Array> states;
    states.reserve(shards.size());
    for (Shard shard : shards)
      states.push_back(run("divergence.fold", models.part(shard).arguments()).at("state"));
    Outputs merged = run("divergence.merge", {{"states", stack(states)}});
    EXPECT_TRUE(
        sameBits(run("divergence.merge", {{"states", stack(states)}}, {.warps = 1}), merged));
    for (double beta : kBetas) {
      Outputs outputs = finish(models, shards, merged.at("state"), beta);
      Array whole = backward(models, beta, outputs);
      expectDefinition(models, beta, outputs, whole);
      EXPECT_TRUE(
          sameBits(backward(models.part(shards.back()), beta, outputs), shards.back().of(whole)));
    }
  }
}

TEST(Divergence, EqualModelsHaveNone) {
  Array logits = maskedLogits(DType::BF16, 3, kRaggedVocabulary, 1);
  for (double beta : kBetas)
    EXPECT_TRUE(near(forward({logits, logits}, beta).at("divergence").values(), Values(3, 0), 0));
}

TEST(Divergence, TokensThatOneSideRulesOut) {
  // In the rows: only the student rules one out; only the teacher does; the student all but does.
  Models models{Array(DType::BF16, {3, 3}, {0, -kInf, -kInf, 0, 0, -kInf, 0, -1024, -kInf}),
                Array(DType::BF16, {3, 3}, {0, 0, -kInf, 0, -kInf, -kInf, 0, 0, -kInf})};
  double ln2 = std::log(2);
  EXPECT_TRUE(near(forward(models, 0).at("divergence").values(), {kInf, ln2, 512 - ln2}, 1e-4));
  EXPECT_TRUE(near(forward(models, 1).at("divergence").values(), {ln2, kInf, ln2}, 1e-6));
  Outputs outputs = forward(models, 0.5);
  expectDefinition(models, 0.5, outputs, backward(models, 0.5, outputs));
}

TEST(Divergence, RowsWithNoDistributionGiveNan) {
  Models models{Array(DType::BF16, {3, 3}, {1, kNan, 2, 1, 2, 3, -kInf, -kInf, -kInf}),
                Array(DType::BF16, {3, 3}, {1, 2, 3, 1, kNan, 2, 1, 2, 3})};
  for (double beta : kBetas) {
    Outputs outputs = forward(models, beta);
    EXPECT_TRUE(near(outputs.at("divergence").values(), Values(3, kNan), 0));
    EXPECT_TRUE(near(backward(models, beta, outputs).values(), Values(9, kNan), 0)) << beta;
  }
}

TEST(Divergence, RefusesABetaThatItCannotServe) {
  Models models = randomModels(DType::BF16, 3);
  EXPECT_THAT(
      refusal("divergence.forward", models.arguments() + Call{{"beta", 1.5}, {"entropy", present}}),
      HasSubstr("beta must be between 0 and 1"));
  Array state = run("divergence.fold", models.arguments()).at("state");
  EXPECT_THAT(refusal("divergence.finish", {{"state", state}, {"beta", 0.5}, {"entropy", present}}),
              HasSubstr("needs mixtures"));
}

} // namespace
} // namespace kiln::test
