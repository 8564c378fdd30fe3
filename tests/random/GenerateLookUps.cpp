// `take`, tables and sorting. What is known of a `take`'s index decides whether its elements move
// through registers, lanes or shared memory, so indices come with every degree of that.
#include "tests/random/Generator.h"

#include <algorithm>

namespace kiln::fuzz {

using enum Element;

Expr Generator::table(Element type, int64_t length) {
  Expr expr{Expr::Kind::Table, {type, {length}}};
  Fill fill = random.oneOf({Fill::Ordinary, Fill::SmallIntegers, Fill::WithEdgeCases});
  for (int64_t i = 0; i < length; ++i)
    expr.numbers.push_back(static_cast<int64_t>(randomElement(random, type, fill)));
  return expr;
}

/// For a result of `shape`, from an axis of `length`. It broadcasts to `shape`.
Expr Generator::takeIndex(const Dims &shape, int64_t axis, int64_t length, int depth) {
  Expr lane = lanes(shape, axis, axis + 1);
  int64_t run = int64_t{1} << random.between(0, std::min(log2Of(length), 6));
  auto data = [&] {
    return cast(value({integerElement(), random.percent(75) ? shape : narrowed(shape)}, depth),
                I64);
  };
  switch (random.weighted({14, 10, 14, 10, 6, 6, 10, 14, 8, 8})) {
  case 0:
    return permuted(lane);
  case 1:
    return permuted(lane) + smallOffset();
  case 2: // A butterfly, or a reversal of each run.
    return op("^", lane, random.percent(60) ? run / 2 : run - 1);
  case 3: { // A shift within each run, which wraps or gives zeros.
    Expr moved = op("%", lane, run) + smallOffset(), start = op("//", lane, run) * run;
    Expr stays = both(op(">=", moved, 0), op("<", moved, run));
    return random.percent(50) ? start + op("%", moved, run)
                              : op("where", {stays, start + moved, integer(-1)});
  }
  case 4: // Each row has an order of its own.
    return op("%", lane + op("//", lanes(shape, 0, shape.size()), run), length);
  case 5: {
    Expr order = table(integerElement(), std::min<int64_t>(shape[axis], 32));
    order = cast(fitted(order, lane.type.shape), I64);
    return op("%", order, length + random.below(2));
  }
  case 6:
    return op("%", cast(chain({integerElement(), shape}, 2), I64), length) + op("&", lane, 0);
  case 7: { // Data decide the low bits alone.
    Expr low = op(random.oneOf({"&", "%"}), data(), run - random.below(2));
    return op(random.oneOf({"|", "+", "^"}), {op("&", lane, -run), low});
  }
  case 8: // Or the high ones.
    return op("%", data(), length / run + random.below(2)) * run + op("&", lane, run - 1);
  default:
    return op("-", op("%", data(), length + 2), 1);
  }
}

Expr Generator::taken(Expr input, const Dims &shape, int64_t axis, int depth) {
  Expr index = broadcast(takeIndex(shape, axis, input.type.shape[axis], depth), shape);
  if (random.percent(30))
    index = cast(index, integerElement());
  Type type{input.type.element, shape};
  return {Expr::Kind::Take, type, "", {std::move(input), std::move(index)}, {axis}};
}

/// In one row, which all rows of the result share.
Expr Generator::lookUp(const Type &type, int depth) {
  int64_t axis = random.below(type.shape.size());
  Dims row(type.shape.size(), 1);
  row[axis] = random.oneOf({1, 2, 4, 16, 16, 32, 64, 256});
  while (row[axis] > 1 && row[axis] * countOf(type.shape) / type.shape[axis] > tileLimit)
    row[axis] /= 2;
  Expr entries =
      random.percent(70) ? table(type.element, row[axis]) : value({type.element, {row[axis]}}, 0);
  return taken(reshape(entries, row), type.shape, axis, depth);
}

/// A `sort`, or either result of a `topk`.
Expr Generator::ordering(const Type &type, int depth) {
  int64_t axis = random.below(type.shape.size());
  if (random.percent(35))
    return {Expr::Kind::Sort, type, "", {value(type, depth)}, {axis, random.below(2)}};
  bool givesPositions = isInteger(type.element) && random.percent(60);
  Type from{givesPositions ? anyElement() : type.element, type.shape};
  from.shape[axis] <<=
      random.between(0, log2Of(std::max<int64_t>(tileLimit / countOf(type.shape), 1)));
  // Widened floats leave room for their positions, and tie often.
  if (from.element == F32 && random.percent(40))
    from.element = random.oneOf({BF16, F16, F8E5M2});
  Expr input = value(from, depth);
  if (isStorage(from.element))
    input = cast(input, F32);
  if (isFloat(from.element) && random.percent(25)) // These need no care for signs.
    input = op(random.oneOf({"+", "*", "/", "minimum", "-"}),
               {op("abs", {input}), constant(input.type.element)});
  Type result{givesPositions ? I64 : type.element, type.shape};
  return cast({Expr::Kind::Top, result, "", {input}, {axis, givesPositions}}, type.element);
}

void Generator::useLookUp() {
  Type type{anyElement(), random.percent(75) ? home : shapeOfCount(countOf(anyShape()))};
  int64_t axis = random.percent(60) ? std::ssize(type.shape) - 1 : random.below(type.shape.size());
  int computes = !isStorage(type.element);
  switch (random.weighted({35, 20, 15, 15 * computes, 15 * computes})) {
  case 0:
    define(taken(value(type, 1), type.shape, axis, 0));
    return;
  case 1:
    define(lookUp(type, 0));
    return;
  case 2: { // The steps of a transform, in which each element meets a partner.
    type.element = random.oneOf({F32, F32, F64, I32});
    Expr own = define(value(type, 1)), lane = lanes(type.shape, axis, axis + 1);
    for (int64_t steps = random.between(1, 3); steps > 0; --steps) {
      int64_t bit = int64_t{1} << random.between(0, log2Of(type.shape[axis])) >> 1;
      Expr partner = define({Expr::Kind::Take, type, "", {own, op("^", lane, bit)}, {axis}}, false);
      Expr sum = own + partner;
      Expr difference = random.percent(70) ? op("-", {partner, own}) : op("-", {own, partner});
      Expr side = op(random.oneOf({"==", "!="}), op("&", lane, bit), 0);
      unread.erase(partner.name);
      emit({Statement::Kind::Assign,
            {own.name},
            {random.percent(70) ? op("where", {side, sum, difference})
                                : op("where", {side, difference, sum})}});
    }
    return;
  }
  case 3:
    type.shape[axis] = std::min<int64_t>(type.shape[axis], random.oneOf({1, 2, 8, 16}));
    [[fallthrough]];
  default:
    define(ordering(type, 1));
  }
}

} // namespace kiln::fuzz
