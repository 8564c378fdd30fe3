// Free-form arithmetic on indices, and index tiles that loops and branches carry.
#include "tests/random/Generator.h"

namespace kiln::fuzz {

using enum Element;

/// The end of a loop or of a grid axis. Its own counter stays below it, but other values need not.
Expr Generator::someLimit() {
  Walk walk = random.percent(60) ? scope.walks.back() : random.oneOf(scope.walks);
  return random.percent(65) ? walk.extent : walk.steps;
}

/// Any integer that does not come from data, and that broadcasts to `shape`.
Expr Generator::indexTerm(const Dims &shape, Element type) {
  Walk walk = random.oneOf(scope.walks);
  int64_t power = int64_t{1} << random.between(0, 6);
  switch (random.weighted({30, 25, 8, 8, 5, 10, 4, shape.empty() ? 0 : 12})) {
  case 0:
    return integer(power, type);
  case 1:
    return integer(random.oneOf<int64_t>({power - 1, -power, 3 * power, random.between(-5, 20)}),
                   type);
  case 2:
    return cast(walk.step, type);
  case 3:
    return cast(walk.base, type);
  case 4:
    return cast(someLimit(), type);
  case 5:
    return cast(newScalar(I64, random.between(-3, 9)), type) * random.oneOf({int64_t{1}, power});
  case 6:
    return nearWrap(type, power);
  default: {
    size_t axis = random.below(shape.size());
    return cast(lanes(shape, axis, axis + 1), type);
  }
  }
}

/// Adding `distance` to this number wraps.
Expr Generator::nearWrap(Element type, int64_t distance) {
  return literal(type,
                 wrap(type, (isSigned(type) ? Bits{1} << (widthOf(type) - 1) : 0) - distance));
}

/// Most results stay near enough to `index` to be in range of the same tensor.
Expr Generator::bent(Expr index, int64_t steps) {
  Dims shape = index.type.shape;
  for (; steps > 0; --steps) {
    Element type = index.type.element;
    Expr term = random.percent(25) ? chainOperand({type, shape}, 1) : indexTerm(shape, type);
    switch (
        random.weighted({26, 30, 8, 8, 12, 5, 4, 10,
                         shape.empty() || shape.size() > 3 || countOf(shape) >= tileLimit ? 0 : 10,
                         shape.empty() ? 0 : 5})) {
    case 0:
      index = random.percent(85) ? op(random.oneOf({"+", "+", "-"}), {index, term})
                                 : op("-", {term, index});
      break;
    case 1:
      index = op(random.oneOf({"//", "//", "%", "%", "&", "|", "^", "minimum", "maximum", "cdiv"}),
                 {index, term});
      break;
    case 2:
      index = random.percent(60) ? op("*", index, random.oneOf({2, 2, 3, 4, -1}))
                                 : op("*", {index, term});
      break;
    case 3:
      index = op(random.oneOf({">>", "<<"}), index, random.oneOf({1, 1, 2, 3, widthOf(type) - 2}));
      break;
    case 4:
      index = cast(index, integerElement());
      break;
    case 5:
      index =
          op("where",
             {op(random.oneOf({"<", ">="}), {random.oneOf({index, indexTerm(shape, type)}), term}),
              index, index + indexTerm(shape, type)});
      break;
    case 6:
      index = op(random.oneOf({"abs", "neg", "~"}), {op("-", {index, term})});
      break;
    case 7: // Wraps inside the tile, and then comes back in range.
      type = random.oneOf({U8, U8, U16, I8, U32});
      index = cast(index, type) + nearWrap(type, int64_t{1} << random.between(2, 6));
      index = op(random.oneOf({"//", "//", "%"}), index, random.oneOf({2, 4, 16}));
      break;
    case 8: { // One of two tiles that are computed together.
      Dims pair = shape;
      pair.insert(pair.begin(), 2);
      Expr step = cast(lanes(pair, 0, 1), type) * random.between(1, 5);
      pair[0] = 1;
      index = slice(reshape(index, pair) + step, 0, 1, 1, false);
      break;
    }
    default:
      index = fitted(reshape(index, shapeOfCount(countOf(shape))), shape);
    }
  }
  return index;
}

/// The ways in which people end a loop after its last full block, and near misses of them.
Expr Generator::earlyStop(const Expr &extent, int64_t block) {
  int64_t unit = random.percent(70) ? block : random.oneOf<int64_t>({block / 2 + 1, 2 * block, 16});
  switch (random.below(5)) {
  case 0:
    return op("-", {extent, op("%", extent, unit)});
  case 1:
    return op(random.oneOf({"//", "//", "cdiv"}), extent, unit) * unit;
  case 2:
    return op("-", extent, unit - random.between(0, 2));
  case 3:
    return op("minimum", {extent, newScalar(I64, random.between(0, 4 * block))});
  default:
    return op("&", extent, -unit);
  }
}

void Generator::newCursor() {
  Dims shape = random.percent(45) ? Dims() : anyShape();
  Expr start = lanes(shape, 0, shape.size()) + random.oneOf({integer(0), scope.walks[0].base});
  Expr name = named(newName("at"), {random.oneOf({I64, I64, I64, I64, I32, U8}), shape});
  emit({Statement::Kind::Assign, {name.name}, {cast(start, name.type.element)}});
  scope.cursors.push_back(name);
}

/// Loads through a cursor or compares it, and moves it.
void Generator::useCursor() {
  if (scope.cursors.empty())
    newCursor();
  Expr cursor = random.percent(60) ? scope.cursors.back() : random.oneOf(scope.cursors);
  Element element = cursor.type.element;
  Type type{tensorElement(), cursor.type.shape};
  Expr index = cursor;
  if (type.shape.empty() && random.percent(40)) {
    type.shape = {home.back()};
    index = cursor + cast(arange(home.back()), element);
  }
  int64_t count = countOf(type.shape);
  Expr extent = random.percent(60) ? someLimit() : extentFor(count, 4);
  Expr inside = op(random.oneOf({"<", "<", ">=", "!="}), {index, cast(someLimit(), element)});
  if (random.percent(25))
    define(inside);
  else
    define(access("load", newTensor(Role::In, type.element, {extent}, Fill::Ordinary), {index},
                  random.percent(75) ? Expr() : inside, otherFor(type)));

  // Some steps take it past the limit before its loop ends.
  int64_t limit = extentValue(program, extent);
  Expr moved = random.percent(70)
                   ? op("+", cursor,
                        random.oneOf<int64_t>({count, count / 2 + 1, 2, -4, limit, limit / 2 + 1}))
                   : bent(cursor, 1);
  emit({Statement::Kind::Assign, {cursor.name}, {cast(moved, element)}});
}

} // namespace kiln::fuzz
