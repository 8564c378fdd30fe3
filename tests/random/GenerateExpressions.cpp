// Expressions, each built from the top down to have a given type and shape.
#include "tests/random/Generator.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace kiln::fuzz {

using enum Element;
using enum Expr::Kind;

constexpr size_t kMaxRank = 4;

Expr Generator::value(const Type &type, int depth) {
  int computes = !isStorage(type.element), tile = !type.shape.empty(),
      numeric = type.element != Bool;
  if (usesInexact && type.element == F32 && random.percent(30)) {
    if (random.percent(65))
      return op(random.oneOf({"exp", "exp2", "expm1", "tanh", "sigmoid", "erf", "sin", "cos"}),
                {value(type, depth)});
    return op(random.oneOf({"log", "log2", "log1p", "rsqrt"}), {op("abs", {value(type, depth)})});
  }
  depth = std::min(depth, deepest);
  if (depth-- <= 0)
    return leaf(type, 0);
  switch (random.weighted({14, 40 * computes, computes ? 9 : 30, 6, 2 * (flow != Flow::None),
                           5 * numeric, 17 * tile, (tile ? 8 : 25) * computes, 4 * tile * computes,
                           2 * tile, 2 * tile * computes, mayBeProduct(type) ? 15 : 0})) {
  case 0:
    return leaf(type, depth);
  case 1:
    return numeric ? arithmetic(type, depth) : predicate(type.shape, depth);
  case 2:
    return converted(value({anyElement(), type.shape}, depth), type.element);
  case 3:
    return op("where", {predicate(random.percent(75) ? type.shape : narrowed(type.shape), depth),
                        value(type, depth), operand(type, depth - 1)});
  case 4:
    return {Conditional, type, "", {condition(), value(type, depth), value(type, depth - 1)}};
  case 5:
    return bitcast(type, depth);
  case 6:
    return rearrangement(type, depth);
  case 7:
    return reduction(type, depth);
  case 8:
    return scan(type, depth);
  case 9:
    return lookUp(type, depth);
  case 10:
    return ordering(type, depth);
  default:
    return anyProduct(type, depth);
  }
}

/// Something that broadcasts to `type`.
Expr Generator::operand(const Type &type, int depth) {
  switch (random.weighted({45, 30, 7, 18})) {
  case 0:
    return value(type, depth);
  case 1:
    return constant(type.element);
  case 2:
    return value({type.element}, depth);
  default:
    return value({type.element, narrowed(type.shape)}, depth);
  }
}

Expr Generator::constant(Element type) {
  if (type == I64 && random.percent(30))
    return someLimit();
  // Folders and strength reduction act on these.
  Bits bits =
      random.percent(45)
          ? convert(I64, type, random.oneOf({0, 1, 1, -1, 2, 3, 4, 7, 8, 16, 255}))
          : randomElement(random, type, random.oneOf({Fill::Ordinary, Fill::WithEdgeCases}));
  return !isStorage(type) && random.percent(20) ? newScalar(type, bits) : literal(type, bits);
}

Expr Generator::leaf(const Type &type, int depth) {
  std::vector<Expr> waiting, alike, all;
  for (const auto &[name, assignable] : scope.variables) {
    all.push_back(name);
    if (unread.contains(name.name))
      waiting.push_back(name);
    if (name.type.shape == type.shape)
      alike.push_back(name);
  }
  int choice = random.weighted(
      {waiting.empty() ? 0 : 25, alike.empty() ? 0 : 45, all.empty() ? 0 : 10, 50, 8});
  if (choice < 3) {
    Expr name = random.oneOf(choice == 0 ? waiting : choice == 1 ? alike : all);
    // A value that loses most of its bits on the way is still stored by itself.
    if (type.element != Bool && countOf(type.shape) >= countOf(name.type.shape))
      unread.erase(name.name);
    return converted(fitted(name, type.shape), type.element);
  }
  if (choice == 3) {
    Element stored = type.element != F4E2M1 && random.percent(65) ? type.element : tensorElement();
    return converted(load({stored, type.shape}, depth), type.element);
  }
  if (random.percent(40))
    return converted(broadcast(chain({integerElement(), type.shape}, 2), type.shape), type.element);
  Expr sum = integer(random.between(-9, 9));
  for (const Coordinate &coordinate : coordinatesFor(type.shape, false))
    sum = sum + position(coordinate, type.shape) * random.oneOf({1, 1, 3, -2, 37});
  return converted(broadcast(sum, type.shape), type.element);
}

Expr Generator::converted(Expr value, Element type) {
  Element from = value.type.element;
  if (type == Bool && from != Bool && random.percent(85))
    return op(">", cast(std::move(value), isStorage(from) ? F32 : from), 1);
  // Half of all floats would saturate to 0.
  if (isFloat(from) && isInteger(type) && !isSigned(type) && random.percent(60))
    value = cast(std::move(value), I32);
  return cast(std::move(value), type);
}

Expr Generator::combined(const std::string &name, std::vector<Expr> values, const Dims &axes,
                         bool keepAxes) {
  Type type = values[0].type;
  if (name.starts_with("arg"))
    type.element = I64;
  if (name != "scan" && name != "cumsum")
    for (int64_t axis : std::views::reverse(axes)) {
      type.shape[axis] = 1;
      if (!keepAxes)
        type.shape.erase(type.shape.begin() + axis);
    }
  return {Combine, type, name, std::move(values), axes};
}

/// Any reduction over `axes` that keeps the element type.
Expr Generator::collapsed(Expr value, const Dims &axes, bool keepAxes) {
  Element type = value.type.element;
  if (isStorage(type))
    return cast(collapsed(cast(std::move(value), F32), axes, keepAxes), type);
  if (!keepAxes && random.percent(type == Bool || widthOf(type) < 32 ? 50 : 15)) {
    Expr expr = combined("reduce", {std::move(value)}, axes, false), a = named("a0", {type}),
         b = named("b0", {type});
    expr.combiner = {op(isFloat(type)  ? "+"
                        : type == Bool ? "^"
                                       : random.oneOf({"^", "+"}),
                        {a, b})};
    if (isInteger(type) && random.percent(25))
      expr.combiner = {{Conditional, {type}, "", {op("<", {a, b}), b, a}}};
    return expr;
  }
  const char *name = type == Bool                                ? random.oneOf({"any", "all"})
                     : widthOf(type) >= 32 && random.percent(65) ? "sum"
                                                                 : random.oneOf({"max", "min"});
  return combined(name, {std::move(value)}, axes, keepAxes);
}

/// Brings any value to any shape.
Expr Generator::fitted(Expr value, const Dims &shape) {
  Dims from = value.type.shape, reduced;
  if (from == shape || from.empty())
    return broadcast(std::move(value), shape);
  bool alignsByAxis = from.size() == shape.size();
  for (size_t axis = 0; alignsByAxis && axis < from.size(); ++axis) {
    alignsByAxis = from[axis] == shape[axis] || from[axis] == 1 || shape[axis] == 1;
    if (from[axis] > shape[axis])
      reduced.push_back(static_cast<int64_t>(axis));
  }
  if (alignsByAxis)
    return broadcast(
        reduced.empty() ? std::move(value) : collapsed(std::move(value), reduced, true), shape);

  int64_t have = countOf(from), want = countOf(shape), axis = random.below(2);
  if (have == want) {
    Dims order(from.size());
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    return reshape(std::ranges::is_sorted(order) ? std::move(value)
                                                 : transpose(std::move(value), order),
                   shape);
  }
  Dims small(2, std::min(have, want)), large = small;
  small[axis] = 1;
  large[axis] = std::max(have, want) / large[axis];
  if (have < want)
    return reshape(broadcast(reshape(std::move(value), small), large), shape);
  value = reshape(std::move(value), large);
  return reshape(random.percent(70)
                     ? collapsed(std::move(value), {axis}, false)
                     : slice(std::move(value), axis, random.below(large[axis]), 1, false),
                 shape);
}

Expr Generator::arithmetic(const Type &type, int depth) {
  Element element = type.element;
  bool floating = isFloat(element);
  Expr first = value(type, depth);
  auto binary = [&](const char *name) {
    Expr second = operand(type, depth - random.percent(50));
    return random.percent(70) ? op(name, {first, second}) : op(name, {second, first});
  };

  switch (random.weighted({40, 20, 18, 4, 12, element == F32 ? 4 : 0})) {
  case 0:
    return binary(random.oneOf({"+", "+", "-", "*", "minimum", "maximum"}));
  case 1:
    return binary(floating ? random.oneOf({"/", "/", "*", "copysign"})
                           : random.oneOf({"&", "|", "^", "^", "//", "%", "cdiv", "mul_hi"}));
  case 2:
    return op(floating ? random.oneOf(
                             {"neg", "abs", "floor", "ceil", "trunc", "round_even", "round_away"})
                       : random.oneOf({"neg", "abs", "~", "popcount", "clz"}),
              {first});
  case 3:
    return op("clamp",
              {first, op("minimum", operand(type, 0), 1), op("maximum", operand(type, 0), 9)});
  case 4: {
    if (floating)
      return op("fma", {first, operand(type, depth - 1), operand(type, depth - 1)});
    Expr count =
        random.percent(60)
            ? integer(random.oneOf({random.below(8), random.below(widthOf(element) + 2)}), element)
            : op("%", value(type, 0), random.oneOf({5, widthOf(element) + 3, -3}));
    if (random.percent(20)) // A short count but for one high bit, which hardware may not look at.
      count = op("|", {count, op("<<", cast(predicate(type.shape, 0), element),
                                 random.between(4, widthOf(element) - 1))});
    return op(random.oneOf({"<<", ">>"}), {first, count});
  }
  default:
    return op("sqrt", {random.percent(85) ? op("abs", {first}) : first});
  }
}

Expr Generator::predicate(const Dims &shape, int depth) {
  int compound = depth > 0;
  switch (random.weighted({45, shape.empty() ? 0 : 35, 4, 16 * compound, 5 * compound})) {
  case 0: {
    Element element = anyElement();
    Type type{isStorage(element) ? F32 : element, shape};
    return op(random.oneOf({"<", "<=", ">", ">=", "<", ">", "==", "!="}),
              {value(type, depth), operand(type, depth - 1)});
  }
  case 1:
    return broadcast(bound(coordinatesFor(shape, false), shape), shape);
  case 2:
    return op(random.oneOf({"is_nan", "is_finite"}),
              {value({random.oneOf({F32, F64}), shape}, depth)});
  case 3:
    return op(random.oneOf({"&", "|", "^"}),
              {predicate(shape, depth - 1), operand({Bool, shape}, depth - 1)});
  default:
    return op("~", {predicate(shape, depth - 1)});
  }
}

Expr Generator::bitcast(const Type &type, int depth) {
  Type from{anyElement(), type.shape};
  if (from.element == Bool || from.element == type.element)
    return leaf(type, depth);
  if (!from.shape.empty())
    from.shape.back() = from.shape.back() * widthOf(type.element) / widthOf(from.element);
  if (countOf(from.shape) * widthOf(from.element) != countOf(type.shape) * widthOf(type.element) ||
      countOf(from.shape) > tileLimit)
    return value(type, depth + 1);
  return {Bitcast, type, "", {value(from, depth)}};
}

Expr Generator::rearrangement(const Type &type, int depth) {
  Dims shape = type.shape;
  int64_t axis = random.below(shape.size()), size = shape[axis],
          room = std::max<int64_t>(tileLimit / countOf(shape), 1);
  int64_t growth = int64_t{1} << random.between(room > 1, log2Of(room));
  auto input = [&] { return value({type.element, shape}, depth); };
  switch (random.weighted({18, shape.size() > 1 ? 30 : 0, 8, 16, size > 1 ? 14 : 0, 20})) {
  case 0:
    shape = countOf(shape) == countOf(home) && shape != home ? home : shapeOfCount(countOf(shape));
    return fitted(input(), type.shape);
  case 1: {
    Dims order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    for (size_t to = 0; to < order.size(); ++to)
      shape[order[to]] = type.shape[to];
    return transpose(input(), order);
  }
  case 2:
    shape = narrowed(shape);
    return broadcast(input(), type.shape);
  case 3:
    if (shape.size() < kMaxRank && random.percent(50)) {
      axis = random.between(0, std::ssize(shape));
      shape.insert(shape.begin() + axis, growth);
      return slice(input(), axis, random.below(growth), 1, false);
    }
    shape[axis] *= growth;
    return slice(input(), axis, random.below(growth) * size, size);
  case 4:
    shape[axis] /= 2;
    return {Concat, type, "", {input(), input()}, {axis}};
  default: {
    if (random.percent(50))
      shape[axis] = size * growth >> random.between(0, log2Of(size * growth));
    return taken(input(), type.shape, axis, depth);
  }
  }
}

Expr Generator::reduction(const Type &type, int depth) {
  // Either the axes of size 1 grow, or new axes come in.
  Dims shape = type.shape, axes;
  int64_t room = std::max(countOf(home), tileLimit / 2) / countOf(shape);
  bool keepAxes = std::ranges::count(shape, 1) > 0;
  if (shape.empty()) {
    shape = home;
    axes.resize(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
  } else {
    for (int64_t axis = 0; axis <= std::ssize(shape) && room > 1; ++axis) {
      if (!keepAxes && shape.size() < kMaxRank && random.percent(60))
        shape.insert(shape.begin() + axis, 1);
      if (axis == std::ssize(shape) || shape[axis] != 1)
        continue;
      shape[axis] = random.percent(50) ? room : int64_t{2} << random.below(log2Of(room));
      room /= shape[axis];
      axes.push_back(axis);
    }
  }
  if (axes.empty()) { // No room to grow: reduce, and stretch back, as a softmax does.
    axes = someAxes(shape.size());
    Expr input = value(type, depth), reduced = collapsed(value(type, 0), axes, true);
    return op(type.element == Bool ? "^" : "-", {input, reduced});
  }
  if (isInteger(type.element) && random.percent(40)) {
    Expr input = value({random.oneOf({F32, F32, F64, integerElement()}), shape}, depth);
    return cast(combined(random.oneOf({"argmax", "argmin"}), {input}, axes, keepAxes),
                type.element);
  }
  return collapsed(value({type.element, shape}, depth), axes, keepAxes);
}

Expr Generator::scan(const Type &type, int depth) {
  bool builtIn = widthOf(type.element) >= 32 && random.percent(70);
  Expr expr = combined(builtIn ? "cumsum" : "scan", {value(type, depth)},
                       {random.below(type.shape.size())}, false);
  Expr a = named("a0", {type.element}), b = named("b0", {type.element});
  if (builtIn)
    return expr;
  if (type.element == Bool)
    expr.combiner = {op("^", {a, b})};
  else // The second keeps the last positive value, and does not commute.
    expr.combiner = {
        random.oneOf({a + b, op("where", {op(">", b, 0), b, a}), op("maximum", {a, b})})};
  return expr;
}

} // namespace kiln::fuzz
