// Loops whose bounds and steps have any integer types, and lie near the ends of those types.
#include "tests/random/Generator.h"

#include <algorithm>

namespace kiln::fuzz {

using enum Element;

namespace {

Wide lowestOf(Element type) { return isSigned(type) ? -(Wide{1} << (widthOf(type) - 1)) : 0; }
Wide highestOf(Element type) { return lowestOf(type) + (Wide{1} << widthOf(type)) - 1; }
Wide clamped(Wide value, Element type) {
  return std::clamp(value, lowestOf(type), highestOf(type));
}

/// An end of `type`, or where it would change sign if it were read as its twin.
Wide someEdge(Random &random, Element type) {
  return random.oneOf({lowestOf(type), highestOf(type), (lowestOf(type) + highestOf(type)) / 2});
}

} // namespace

/// Gives `loop` bounds for about `steps` trips, and makes `walk` follow its counter.
void Generator::rangeNearLimits(Statement &loop, Walk &walk, int64_t steps) {
  auto anyInteger = [&] { return random.oneOf({I8, I16, I32, I64, U8, U16, U32, U64, U64, U64}); };
  Element startType = anyInteger(), stopType = random.percent(60) ? startType : anyInteger();
  Wide stride = random.percent(50) ? walk.block : random.between(1, 5);
  Wide start = someEdge(random, startType), stop = someEdge(random, stopType);
  if (random.percent(70)) { // Otherwise it goes from one edge to another, in long strides.
    Wide distance = (stride * steps - random.below(stride)) * random.oneOf({1, 1, -1});
    start = random.oneOf({start, stop}) - distance * random.between(0, 2) / 2;
    stop = clamped(start, startType) + distance;
  }
  start = clamped(start + random.oneOf({0, 0, 1, -1}), startType);
  stop = clamped(stop, stopType);

  bool rises = (start <= stop) == random.percent(95);
  stride = std::max(stride, (std::max(start, stop) - std::min(start, stop) + steps - 1) / steps);
  Wide step = rises ? stride : -stride;
  Element stepType = random.percent(50) ? startType : anyInteger();
  if (clamped(step, stepType) != step)
    stepType = rises ? U64 : I64;
  step = clamped(step, stepType);

  auto number = [&](Wide value, Element type) {
    Bits bits = wrap(type, static_cast<Bits>(value));
    return random.percent(50) ? newScalar(type, bits) : literal(type, bits);
  };
  loop.values = {number(start, startType), number(stop, stopType), number(step, stepType)};

  Expr counter = named(loop.names[0]), first = cast(loop.values[0], I64);
  Expr covered = rises ? op("-", {counter, first}) : op("-", {first, counter});
  Expr length = literal(U64, static_cast<Bits>(rises ? step : -step));
  walk.step = cast(op("//", {cast(covered, U64), length}), I64);
  walk.base = stride == walk.block ? covered : walk.step * walk.block;
}

} // namespace kiln::fuzz
