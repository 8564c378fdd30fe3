// Layouts drawn at random, and what they mean, worked out place by place.
#pragma once

#include "lowering/layout/Layout.h"

#include <algorithm>
#include <random>
#include <set>

namespace kiln::lowering::test {

using support::kLaneBits;
using support::kWarpSize;

class Draw {
public:
  explicit Draw(unsigned seed) : engine(seed) {}

  unsigned below(unsigned limit) { return engine() % limit; }
  IndexBits subsetOf(IndexBits bits) { return bits & IndexBits(engine()); }

  BitOrder order(unsigned bits) {
    BitOrder order = IndexBits::first(bits).each();
    std::shuffle(order.begin(), order.end(), engine);
    return order;
  }

  /// Any bit may be in any place, and any thread bit may make copies.
  Layout layout(unsigned bits, unsigned warpBits) {
    BitOrder left = order(bits);
    Layout layout;
    for (unsigned place = 0; place < kLaneBits + warpBits; ++place)
      layout.threads.push_back(left.empty() || below(5) == 0 ? IndexBits() : left.pop_back_val());
    std::shuffle(layout.threads.begin(), layout.threads.end(), engine);
    layout.registers.assign(left);
    return layout;
  }

private:
  std::mt19937 engine;
};

/// The XOR of the images of the bits of `input`, without `BitMap`'s own code.
unsigned applied(const auto &map, unsigned input) {
  unsigned output = 0;
  for (size_t position = 0; position < map.size(); ++position)
    if (input >> position & 1)
      output ^= map[position].value();
  return output;
}

inline unsigned threadCount(const Layout &layout) { return 1U << layout.threads.size(); }

inline unsigned elementAt(const Layout &layout, unsigned thread, unsigned number) {
  return applied(layout.threads, thread) ^ applied(layout.registers, number);
}

/// The elements that some consecutive threads hold between them.
inline std::set<unsigned> heldBy(const Layout &layout, unsigned first, unsigned count = 1) {
  std::set<unsigned> elements;
  for (unsigned thread = first; thread < first + count; ++thread)
    for (unsigned number = 0; number < layout.registerCount(); ++number)
      elements.insert(elementAt(layout, thread, number));
  return elements;
}

} // namespace kiln::lowering::test
