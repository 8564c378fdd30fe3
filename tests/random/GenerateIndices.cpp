// Indices and masks, in the forms that the compiler analyses and in near misses of them.
#include "tests/random/Generator.h"

#include <algorithm>

namespace kiln::fuzz {

using enum Element;

static int64_t spanOf(const Dims &shape, size_t firstAxis, size_t endAxis) {
  return countOf({shape.begin() + firstAxis, shape.begin() + endAxis});
}

/// With `forEveryProgram`, no two programs have the same coordinates.
std::vector<Generator::Coordinate> Generator::coordinatesFor(const Dims &shape,
                                                             bool forEveryProgram) {
  std::vector<Walk> walks = scope.walks;
  std::vector<Coordinate> tileCoordinates, coordinates;
  for (size_t axis = 0, end = 1; axis < shape.size(); axis = end++) {
    while (end < shape.size() && random.percent(15))
      ++end;
    int64_t span = spanOf(shape, axis, end);
    auto walk =
        std::find_if(walks.rbegin(), walks.rend(), [&](const Walk &w) { return w.block == span; });
    if (span > 1 && walk != walks.rend() && random.percent(92)) {
      tileCoordinates.push_back({walk->base, walk->extent, axis, end, walk->isGrid});
      walks.erase(walk.base() - 1);
    } else if (span > 1 || random.percent(15)) {
      Expr extent = random.percent(span > 16 ? 30 : 65) ? integer(span) : extentFor(span, 1);
      tileCoordinates.push_back({integer(0), extent, axis, end});
    }
  }
  // A tensor has at most 8 axes.
  for (const Walk &walk : walks)
    if ((walk.isGrid && forEveryProgram) || (coordinates.size() < 3 && random.percent(75)))
      coordinates.push_back({walk.step, walk.steps, 0, 0, walk.isGrid});
  coordinates.insert(coordinates.end(), tileCoordinates.begin(), tileCoordinates.end());
  if (!random.percent(plainness) && random.percent(25))
    random.shuffle(coordinates);
  return coordinates;
}

/// Counts through the axes `[firstAxis, endAxis)` of `shape`. Its other axes have size 1.
Expr Generator::lanes(const Dims &shape, size_t firstAxis, size_t endAxis) {
  if (firstAxis == endAxis)
    return integer(0);
  if (spanOf(shape, firstAxis, endAxis - 1) > 1 && random.percent(50))
    return lanes(shape, firstAxis, endAxis - 1) * shape[endAxis - 1] +
           lanes(shape, endAxis - 1, endAxis);
  Dims own(shape.size(), 1);
  std::copy(shape.begin() + firstAxis, shape.begin() + endAxis, own.begin() + firstAxis);
  return reshape(arange(countOf(own)), own);
}

/// The same lanes in another order, so that other threads hold them.
Expr Generator::permuted(const Expr &lane) {
  int64_t span = countOf(lane.type.shape), part = int64_t{1} << random.between(0, log2Of(span));
  switch (span == 1 ? 0 : random.weighted({20, 25, 15, 15, 10, 15})) {
  case 1:
    return op("-", {integer(span - 1), lane});
  case 2:
    return op("^", lane, random.below(span));
  case 3:
    return op("%", lane + smallOffset(), span);
  case 4:
    return op("&", lane * random.oneOf({3, 5, 33}), span - 1);
  case 5:
    return op("%", lane, part) * (span / part) + op("//", lane, part);
  default:
    return lane;
  }
}

Expr Generator::position(const Coordinate &coordinate, const Dims &shape) {
  return coordinate.base + lanes(shape, coordinate.firstAxis, coordinate.endAxis);
}

Expr Generator::smallOffset() {
  int64_t offset = random.oneOf<int64_t>({1, -1, random.between(-9, 9), 4, 8, -8, 16});
  return random.percent(30) ? newScalar(I64, offset) : integer(offset);
}

Generator::Mapping Generator::mappingFor(const Coordinate &coordinate, const Dims &shape,
                                         bool oneToOne) {
  Expr extent = coordinate.extent;
  int64_t size = extentValue(program, extent);
  auto single = [](const Expr &extent, const auto &index) {
    return Mapping{{extent}, [=](const Expr &base, const Expr &lane) {
                     return std::vector{index(base + lane)};
                   }};
  };
  // Most that are not plain would mask the whole of a short axis.
  bool plain = random.percent(plainness) ||
               (spanOf(shape, coordinate.firstAxis, coordinate.endAxis) < 8 && random.percent(80));
  switch (
      plain ? 0
            : random.weighted({0, 10, 18, 12, 12, 20, 10, oneToOne ? 0 : 25, oneToOne ? 0 : 45})) {
  case 1:
    extent = random.percent(30)
                 ? someLimit()
                 : newExtent(std::max<int64_t>(1, size + random.oneOf({-16, -3, -1, 0, 1, 16})));
    break;
  case 2: {
    Expr offset = smallOffset();
    return single(random.percent(50) ? extent : extent + integer(16),
                  [=](const Expr &i) { return i + offset; });
  }
  case 3: {
    Expr last = random.percent(70) ? op("-", extent, 1) : extent;
    return single(extent, [=](const Expr &i) { return op("-", {last, i}); });
  }
  case 4: {
    int64_t stride = random.oneOf({2, 2, 3, 4}), phase = random.below(stride);
    return single(random.percent(80) ? extent * stride : extent,
                  [=](const Expr &i) { return i * stride + integer(phase); });
  }
  case 5:
    return narrowMapping(extent);
  case 6: {
    int64_t width = random.oneOf({2, 3, 4, 8, 16, 17, 32});
    Expr divisor = random.percent(30) ? newExtent(width) : integer(width);
    return {{op("cdiv", extent, width), divisor}, [=](const Expr &base, const Expr &lane) {
              return std::vector{op("//", {base + lane, divisor}), op("%", {base + lane, divisor})};
            }};
  }
  case 7:
    return foldingMapping(extent);
  case 8:
    return single(extent * 2 + integer(16),
                  [this](const Expr &i) { return bent(i, random.between(1, 4)); });
  default:
    break;
  }
  return single(extent, [](const Expr &i) { return i; });
}

/// Computes the index in a narrow or unsigned type, in which it may wrap inside a tile.
Generator::Mapping Generator::narrowMapping(const Expr &extent) {
  int64_t size = extentValue(program, extent);
  Element type = size <= 256 && random.percent(50)
                     ? random.oneOf({U8, U8, I8})
                     : random.oneOf({I32, I32, I32, U32, U32, U64, I16, U16});
  Bits top = Bits{1} << (widthOf(type) - 1), near = random.between(1, std::max<int64_t>(size, 1));
  Expr offset = literal(type, wrap(type, random.oneOf<Bits>({0, 0, -near, -Bits{4}, top - near,
                                                             top - near / 16 * 16, near})));
  if (random.percent(25))
    offset = newScalar(type, offset.numbers[0]);
  int form = random.weighted({40, 25, 35});
  bool castsFirst = random.percent(60);
  return {{extent}, [=](const Expr &base, const Expr &lane) {
            Expr index = castsFirst && base.kind != Expr::Kind::Literal
                             ? cast(base, type) + cast(lane, type)
                             : cast(base + lane, type);
            if (form == 0)
              return std::vector{offset.kind == Expr::Kind::Literal &&
                                         offset.numbers[0] >> (widthOf(type) - 2) == 1
                                     ? index
                                     : index + offset};
            // After widening, taking the offset away restores only the elements that did not wrap.
            index = cast(index + offset, I64);
            return std::vector{form == 1 ? index : op("-", {index, cast(offset, I64)})};
          }};
}

/// Gives several elements the same index.
Generator::Mapping Generator::foldingMapping(const Expr &extent) {
  int64_t period = random.oneOf({2, 3, 4, 8, 16, 32, 48});
  Expr offset = random.percent(65) ? integer(0) : smallOffset();
  struct Fold {
    const char *function;
    Expr operand, extent;
  };
  Fold fold = random.oneOf<Fold>({{"//", integer(period), op("cdiv", extent, period)},
                                  {"//", integer(period), op("//", extent, period)},
                                  {">>", integer(log2Of(period)), extent},
                                  {"%", integer(period), integer(period)},
                                  {"&", integer(period - 1), extent},
                                  {"&", integer(-period), extent},
                                  {"|", integer(period), extent},
                                  {"%", extent, extent},
                                  {"minimum", op("-", extent, 1), extent},
                                  {"maximum", integer(period - 2), extent}});
  return {{fold.extent}, [=](const Expr &base, const Expr &lane) {
            return std::vector{op(fold.function, {base + lane + offset, fold.operand})};
          }};
}

/// A comparison of an index, true for most elements.
Expr Generator::bound(const std::vector<Coordinate> &coordinates, const Dims &shape) {
  if (coordinates.empty())
    return condition();
  Coordinate coordinate = random.percent(60) ? coordinates.back() : random.oneOf(coordinates);
  int64_t size = extentValue(program, coordinate.extent), cut = random.between(0, size / 2);
  // A wide access may have one mask only if the limit falls between two of them.
  if (int64_t unit = random.oneOf({4, 8, 16}); random.percent(55) && size > 2 * unit)
    cut = size - (size - cut) / unit * unit;
  auto number = [&](int64_t value) {
    return random.percent(35) ? newScalar(I64, value) : integer(value);
  };
  Expr i = position(coordinate, shape);
  if (random.percent(12))
    i = i + smallOffset();
  Expr limit = random.percent(30)   ? coordinate.extent
               : random.percent(10) ? someLimit()
                                    : number(size - cut);
  if (!random.percent(plainness) && random.percent(40)) {
    i = bent(i, random.between(1, 3));
    limit = random.percent(50) ? cast(limit, i.type.element) : indexTerm(shape, i.type.element);
    return op(random.oneOf({"<", "<", "<=", ">", ">=", "!="}), {i, limit});
  }
  if (random.percent(15)) {
    Element type = integerElement();
    Expr offset = random.percent(60) ? nearWrap(type, cut) : integer(0, type);
    return op(random.oneOf({"<", "<", ">="}),
              {cast(i, type) + offset,
               random.percent(60) ? op("+", offset, cut / 2) : cast(limit, type)});
  }
  switch (random.weighted({26, 14, 10, 6, 18, 6, 6, 6, 6, 4})) {
  case 0:
    return op("<", {i, limit});
  case 1:
    return op("<=", {i, limit});
  case 2:
    return op(random.oneOf({">", ">="}), {limit, i});
  case 3:
    return op("~", {op(">=", {i, limit})});
  case 4:
    return op(random.oneOf({">=", ">=", ">"}), {i, number(cut)});
  case 5:
    return op(random.oneOf({"!=", "!=", "=="}), {i, number(cut)});
  case 6:
    return op(random.oneOf({"!=", "<"}), op("%", i, random.oneOf({2, 3, 8, 32})), 1);
  case 7:
    return op(random.oneOf({">=", "<=", "!="}), {i, position(random.oneOf(coordinates), shape)});
  case 8:
    return op(">", op("-", {limit, i}), 0);
  default: // This product wraps, or nearly does.
    return op("<", {i * (int64_t{1} << random.oneOf({1, 56, 61})), limit * 2});
  }
}

/// It may be left out.
Expr Generator::maskFor(const std::vector<Coordinate> &coordinates, const Dims &shape) {
  if (random.percent(45 + plainness / 3))
    return {};
  Expr mask = random.percent(82) ? bound(coordinates, shape)
                                 : predicate(random.percent(70) ? shape : narrowed(shape), 0);
  return random.percent(75) ? mask
                            : op(random.oneOf({"&", "&", "|"}), {mask, bound(coordinates, shape)});
}

} // namespace kiln::fuzz
