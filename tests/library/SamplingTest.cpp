#include "tests/library/Scores.h"

#include <set>

namespace kiln::test {
namespace {

using Words = std::array<uint32_t, 4>;

Words philox(Words c, uint32_t key0, uint32_t key1) {
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    uint64_t first = uint64_t{0xD2511F53} * c[0];
    uint64_t second = uint64_t{0xCD9E8D57} * c[2];
    c = {uint32_t(second >> 32) ^ c[1] ^ key0, uint32_t(second),
         uint32_t(first >> 32) ^ c[3] ^ key1, uint32_t(first)};
  }
  return c;
}

struct Request {
  double temperature = 1;
  double topK = 0;
  double topP = 1;
  uint64_t seed = 0xFEDCBA9876543210;
  uint64_t offset = 0;
};

/// The filters, by sorting.
struct Filtered {
  Values weights; ///< 0 for the tokens that fail top-k.
  std::vector<bool> passesTopP;

  Filtered(const Values &logits, const Request &request)
      : weights(logits.size()), passesTopP(logits.size()) {
    Values sorted = logits;
    std::ranges::sort(sorted, std::greater());
    auto weightOf = [&](double x) { return std::exp((x - sorted[0]) / request.temperature); };
    Values held = {0}; // By the first i of the sorted tokens.
    for (double logit : sorted)
      held.push_back(held.back() + weightOf(logit));
    auto larger = [&](size_t i) {
      return std::ranges::lower_bound(sorted, logits[i], std::greater()) - sorted.begin();
    };
    for (size_t i = 0; i < logits.size(); ++i)
      if (request.topK <= 0 || static_cast<double>(larger(i)) < request.topK)
        weights[i] = weightOf(logits[i]);
    double limit = request.topP * std::reduce(weights.begin(), weights.end());
    for (size_t i = 0; i < logits.size(); ++i)
      passesTopP[i] = request.topP >= 1 || larger(i) == 0 || held[larger(i)] < limit;
  }
};

/// The draw, as the manual states it.
double draw(const Values &logits, const Request &request) {
  Filtered filtered(logits, request);
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [](size_t token) { return std::pair(token / 8 % 512, token); });
  for (uint32_t attempt = 0;; ++attempt) {
    Words words = philox({uint32_t(request.offset), uint32_t(request.offset >> 32), attempt, 0},
                         uint32_t(request.seed), uint32_t(request.seed >> 32));
    double point = (words[1] * 0x1p-32 + words[0] * 0x1p-64) *
                   std::reduce(filtered.weights.begin(), filtered.weights.end());
    size_t token = *std::ranges::find_if(
        order, [&](size_t candidate) { return (point -= filtered.weights[candidate]) < 0; });
    if (filtered.passesTopP[token])
      return static_cast<double>(token);
    for (size_t i = 0; i < logits.size(); ++i)
      filtered.weights[i] *= logits[i] > logits[token];
  }
}

Values sample(const Array &logits, const std::vector<Request> &requests, const How &how = {}) {
  auto column = [&](DType dtype, auto Request::*field) {
    Array array(dtype, {logits.shape[0]});
    for (size_t row = 0; row < requests.size(); ++row) {
      if constexpr (std::is_same_v<decltype(field), uint64_t Request::*>)
        array.bits[row] = requests[row].*field;
      else
        array.set(row, requests[row].*field);
    }
    return array;
  };
  Call call = {{"logits", logits},
               {"temperature", column(DType::F32, &Request::temperature)},
               {"top_k", column(DType::I32, &Request::topK)},
               {"top_p", column(DType::F32, &Request::topP)},
               {"seed", column(DType::U64, &Request::seed)},
               {"offset", column(DType::U64, &Request::offset)}};
  return run("sampling.sample", call, how).at("token").values();
}

/// Draws `count` times from one row, at successive offsets. Few warps are quicker on the CPU.
Values sampleOften(const Values &row, const Request &request, int64_t count) {
  std::vector<Request> requests(count, request);
  for (int64_t i = 0; i < count; ++i)
    requests[i].offset = i;
  return sample(stack(std::vector(count, list(DType::BF16, row))), requests, {.warps = 4});
}

void expectStatedDraws(const Array &logits, std::vector<Request> requests, const How &how = {}) {
  Values expected;
  for (size_t row = 0; row < requests.size(); ++row) {
    requests[row].offset = (row << 32) + 7 * row;
    expected.push_back(draw(logits.row(row), requests[row]));
  }
  EXPECT_EQ(sample(logits, requests, how), expected);
}

KILN_TEST_EACH_FORM(SamplingForms);

TEST_P(SamplingForms, DrawsAreThoseThatTheManualStates) {
  std::vector<Request> requests;
  for (double topK : {0, 1, 50, 512, 3000, 18000, 20000})
    for (double topP : {1.0, 0.875, 0.125})
      requests.push_back({.temperature = topK > 50 ? 4 : 0.75, .topK = topK, .topP = topP});
  expectStatedDraws(maskedLogits(dtype(), 21, kRaggedVocabulary, 1), requests, how());
}

TEST(Sampling, DrawsFromAVocabularyOfSeveralTilesForEachLane) {
  // The mask leaves only tokens that lie past the first 512 of their lane.
  expectStatedDraws(maskedLogits(DType::BF16, 2, 600000, 1), {{.topP = 0.875}, {.topK = 50}});
}

TEST(Sampling, FrequenciesPassAChiSquareTest) {
  Values row = {1, -kInf, 2.5, 0, 2, 1, -1, 1.5, 0.5, 2, 0.25};
  constexpr int kDraws = 600;
  // Chance exceeds each limit once in 1,000, with 9 and 5 degrees of freedom.
  for (auto [request, limit] : {std::pair{Request{.temperature = 2}, 27.88},
                                {Request{.temperature = 2, .topK = 8, .topP = 0.75}, 20.52}}) {
    Filtered filtered(row, request);
    for (size_t i = 0; i < row.size(); ++i)
      filtered.weights[i] *= filtered.passesTopP[i];
    double total = std::reduce(filtered.weights.begin(), filtered.weights.end());
    Values tokens = sampleOften(row, request, kDraws);
    double chiSquare = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      auto seen = static_cast<double>(std::ranges::count(tokens, i));
      double expected = kDraws * filtered.weights[i] / total;
      chiSquare += seen == expected ? 0 : std::pow(seen - expected, 2) / expected;
    }
    EXPECT_LT(chiSquare, limit);
  }
}

TEST(Sampling, TiesStandOrFallTogether) {
  auto tokensSeen = [](const Request &request) {
    Values tokens = sampleOften({0.0, -1, 0.5, -0.0, 0.0}, request, 48);
    return std::set(tokens.begin(), tokens.end());
  };
  EXPECT_EQ(tokensSeen({.topK = 2}), (std::set<double>{0, 2, 3, 4}));
  EXPECT_EQ(tokensSeen({.topP = 0.375}), (std::set<double>{0, 2, 3, 4}));
  EXPECT_EQ(tokensSeen({.topP = 0.25}), std::set<double>{2});
}

TEST(Sampling, TopPEdges) {
  Array logits = gaussian(DType::BF16, {1, 32000}, 3, 1);
  logits.set(31999, 16);
  Values row = logits.values();
  for (double topP : {0.9999999, 1.0})
    EXPECT_EQ(sample(logits, {{.topP = topP}})[0], draw(row, {.topP = topP}));
  for (double topP : {1e-9, 0.0, -1.0})
    EXPECT_EQ(sample(logits, {{.temperature = 8, .topP = topP}})[0], 31999);
}

TEST(Sampling, TemperatureZeroTakesTheFirstMaximum) {
  Array logits = gaussian(DType::BF16, {1, kRaggedVocabulary}, 1, 1);
  for (int token : {4000, 4097, 19000})
    logits.set(token, 9);
  EXPECT_EQ(sample(logits, {{.temperature = 0}})[0], 4000);
  logits.set(77, 9.0625);
  EXPECT_EQ(sample(logits, {{.temperature = 1e-44}})[0], 77);
}

TEST(Sampling, RowsWithNoValidToken) {
  Array logits(DType::BF16, {7, 3},
               {kNan, kNan, kNan, -kInf, -kInf, -kInf, -kInf, 0, -kInf, 1, kInf,
                2,    1,    2,    kNan,  1,     2,     3,     1, 2,     3});
  std::vector<Request> requests(5, {.topK = 2, .topP = 0.5});
  requests.insert(requests.end(), {{.temperature = -1}, {.temperature = kNan}});
  EXPECT_EQ(sample(logits, requests, {.checked = true}), (Values{-1, -1, 1, -1, -1, -1, -1}));
}

TEST(Sampling, AcceptCountsTheAgreeingPrefix) {
  Array draft(DType::I32, {4, 3}, {5, 6, 7, 5, 6, 7, 5, 6, 7, 5, 6, 7});
  Array sampled(DType::I32, {4, 4}, {9, 6, 7, 8, 5, 9, 7, 8, 5, 6, 9, 8, 5, 6, 7, 8});
  for (Layout layout : {Layout::Contiguous, Layout::Padded}) {
    auto accept = [&](int64_t depth) {
      Call call = {{"draft", draft.slice(1, 0, depth)},
                   {"sampled", sampled.slice(1, 0, depth + 1)}};
      return run("sampling.accept", call, {.layout = layout}).at("count").values();
    };
    EXPECT_EQ(accept(3), (Values{1, 2, 3, 4}));
    EXPECT_EQ(accept(0), Values(4, 1));
  }
}

TEST(Sampling, AcceptMatchesNoNegativeId) {
  Array draft(DType::I32, {5, 2}, {1, -1, -1, 7, -100, -100, 0, 0, 1, 2});
  Array sampled(DType::I32, {5, 3}, {1, -1, -1, -1, 7, 8, -100, -100, 3, 0, 0, -1, 1, -1, 4});
  EXPECT_EQ(run("sampling.accept", {{"draft", draft}, {"sampled", sampled}}).at("count").values(),
            (Values{2, 1, 1, 3, 2}));
}

TEST(Random, PhiloxMatchesItsPublishedVectors) {
  Module module = Module::fromString(R"(
import kiln.random

kernel k(seed: u64[M], offset: u64[M], index: u64[M], out words: u32[M, 4], out unit: f32[M]):
    grid(1)
    i = arange(4)
    drawn = random.words(load(seed[i]), load(offset[i]), load(index[i]))
    for j in unroll(4):
        store(words[i, j], drawn[j])
    store(unit[i], random.uniform(drawn[0]))
)");
  // The known answers of the algorithm's authors: for zeros, for ones, and for the digits of pi.
  auto inputs = [](uint64_t pi) {
    Array array(DType::U64, {3});
    array.bits = {0, ~uint64_t{0}, pi};
    return array;
  };
  Outputs outputs = run(module, "k",
                        {{"seed", inputs(0x299f31d0a4093822)},
                         {"offset", inputs(0x85a308d3243f6a88)},
                         {"index", inputs(0x0370734413198a2e)}});
  EXPECT_EQ(outputs.at("words").bits,
            (std::vector<uint64_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8, 0x408f276d,
                                   0x41c83b0e, 0xa20bc7c6, 0x6d5451fd, 0xd16cfe09, 0x94fdcceb,
                                   0x5001e420, 0x24126ea1}));
  EXPECT_EQ(outputs.at("unit").values(), (Values{0x0.6627e8p0, 0x0.408f27p0, 0x0.d16cfep0}));
}

} // namespace
} // namespace kiln::test
