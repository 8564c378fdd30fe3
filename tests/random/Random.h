// Seeded choices that do not depend on the standard library's distributions.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace kiln::fuzz {

class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  uint64_t bits() { return engine(); }
  int64_t below(uint64_t limit) { return static_cast<int64_t>(bits() % limit); }
  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  bool percent(int chance) { return below(100) < chance; }

  template <typename T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <typename T>
  T oneOf(const std::vector<T> &choices) {
    return choices[below(choices.size())];
  }

  /// A position in `weights`, as likely as its weight.
  int weighted(std::initializer_list<int> weights) {
    int64_t total = 0;
    for (int weight : weights)
      total += weight;
    int position = 0;
    for (int64_t rest = below(total); rest >= weights.begin()[position]; ++position)
      rest -= weights.begin()[position];
    return position;
  }

  template <typename T>
  void shuffle(std::vector<T> &list) {
    for (size_t size = list.size(); size > 1; --size)
      std::swap(list[size - 1], list[below(size)]);
  }

private:
  std::mt19937_64 engine;
};

} // namespace kiln::fuzz
