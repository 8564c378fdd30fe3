// The float64 mathematics that the tests of logprob, divergence and softmax share.
#pragma once

#include "tests/library/Run.h"

#include <cmath>
#include <functional>
#include <numeric>

namespace kiln::test {

inline constexpr int64_t kVocabulary = 151936;
/// Odd, and long enough for whole tiles and a remainder.
inline constexpr int64_t kRaggedVocabulary = 19001;

/// Use values that `f32` holds exactly, so that the kernel is given the same ones.
struct Scoring {
  double temperature = 1;
  double scale = 1;
  std::optional<double> softcap{};

  double score(double logit) const {
    double y = scale * logit;
    return (softcap && logit != -kInf ? *softcap * std::tanh(y / *softcap) : y) / temperature;
  }
  double slope(double logit) const {
    return scale / temperature / (softcap ? std::pow(std::cosh(scale * logit / *softcap), 2) : 1);
  }

  Call arguments(const char *scaleName, const char *softcapName) const {
    Call call = {{"temperature", temperature}, {scaleName, scale}};
    if (softcap)
      call.emplace_back(softcapName, *softcap);
    return call;
  }
};

/// The softmax of one row.
struct Distribution {
  Values scores;
  Values logProbs;
  double logZ = 0;

  explicit Distribution(const Values &logits, const Scoring &scoring = {}) {
    for (double logit : logits)
      scores.push_back(scoring.score(logit));
    double top = std::ranges::max(scores);
    double total = 0;
    for (double score : scores)
      total += std::exp(score - top);
    logZ = top + std::log(total);
    for (double score : scores)
      logProbs.push_back(score - top - std::log(total));
  }

  double prob(size_t i) const { return std::exp(logProbs[i]); }

  /// The expectation of `term(i)`. Tokens that cannot occur add nothing.
  double mean(const std::function<double(size_t)> &term) const {
    double sum = 0;
    for (size_t i = 0; i < logProbs.size(); ++i)
      sum += logProbs[i] == -kInf ? 0 : prob(i) * term(i);
    return sum;
  }

  double entropy() const {
    return mean([&](size_t i) { return -logProbs[i]; });
  }
};

/// Logits of standard deviation 3. In the last row a third of them, and the first half, are -inf.
inline Array maskedLogits(DType dtype, int64_t rows, int64_t width, unsigned seed) {
  Array logits = gaussian(dtype, {rows, width}, 3, seed);
  for (int64_t i = 0; i < width; ++i)
    if (i % 3 == 1 || i < width / 2)
      logits.set((rows - 1) * width + i, -kInf);
  return logits;
}

inline Values centralDifferences(const std::function<double(const Values &)> &function, Values at) {
  constexpr double kStep = 1e-5;
  Values gradient;
  for (double &x : at) {
    double centre = std::exchange(x, x + kStep);
    double above = function(at);
    x = centre - kStep;
    gradient.push_back((above - function(at)) / (2 * kStep));
    x = centre;
  }
  return gradient;
}

/// The stated accuracy: one rounding, plus 1e-5 of the row's largest.
inline testing::AssertionResult isGradient(const Array &actual, int64_t row,
                                           const Values &expected) {
  double largest = std::max(std::ranges::max(expected), -std::ranges::min(expected));
  return roundsNear(actual.dtype, actual.row(row), expected, 1e-5 * largest) << ", in row " << row;
}

struct Shard {
  int64_t begin;
  int64_t end;

  Array of(const Array &logits) const { return logits.slice(1, begin, end); }
};

/// Shards of unequal odd widths, but for the last, which takes what is left.
inline std::vector<Shard> unequalShards(int64_t width, int64_t count) {
  std::vector<Shard> shards;
  for (int64_t i = 1, begin = 0; i <= count; begin = shards.back().end, ++i)
    shards.push_back({begin, i == count ? width : begin + (width * i / (count * count) | 1)});
  return shards;
}

} // namespace kiln::test
