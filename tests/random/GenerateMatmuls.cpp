// The loops in which people write matrix products, which are those that the compiler pipelines.
#include "tests/random/Generator.h"

#include <algorithm>
#include <cmath>

namespace kiln::fuzz {

using enum Element;
using enum Statement::Kind;

/// Computes a tile of a product and stores it, perhaps in a branch or for several tiles in turn.
void Generator::matmul() {
  int mayNest = scope.depth < 3;
  switch (random.weighted({80, 13 * mayNest, 7 * mayNest})) {
  case 1:
    return walkLoop(random.oneOf({int64_t{1}, home[0], home[1]}), stepsWithin(3),
                    [&](const Walk &) { matmul(); });
  case 2: {
    Statement branch{If, {}, {condition()}, nested([&] { matmul(); })};
    if (random.percent(30))
      branch.orElse = nested([&] { matmul(); });
    return emit(std::move(branch));
  }
  default:
    break;
  }
  Place place = placeOfTile();
  Expr total = newTotal(place);
  accumulate(total, place);
  if (random.percent(15))
    accumulate(random.percent(60) ? total : newTotal(place), place);
  storeTotal(total, place);
}

Generator::Place Generator::placeOfTile() {
  std::vector<Walk> walks = scope.walks;
  auto claim = [&](int64_t size) {
    auto found = std::ranges::find(walks, size, &Walk::block);
    if (found == walks.end())
      return singleStep(size);
    Walk walk = *found;
    walks.erase(found);
    return walk;
  };
  Walk rows = claim(home[0]), columns = claim(home[1]);
  return {rows, columns, walks};
}

/// A `range` of about `steps` trips, each of which covers `size` elements of a new extent.
void Generator::walkLoop(int64_t size, int64_t steps,
                         const std::function<void(const Walk &)> &body) {
  Expr extent = steps == 0 ? newExtent(0) : extentFor(size, steps);
  Expr count = size == 1 ? extent : op("cdiv", extent, size), counter = named(newName("j"));
  Statement loop{For, {counter.name}, {integer(0), extent, integer(size)}};
  Walk walk{counter, extent, size == 1 ? counter : op("//", counter, size), count, size, false};
  const Walk byStep{counter * size, extent, counter, count, size, false}, ofGrid = scope.walks[0];
  switch (random.weighted({52, 12, 4, 7, 6, 9, 6, 4})) {
  case 1:
    loop.values = {integer(0), count, integer(1)};
    walk = byStep;
    break;
  case 2:
    loop.values = {op("-", count, 1), integer(-1), integer(-1)};
    walk = byStep;
    break;
  case 3:
    loop.values[0] = random.percent(60) ? smallOffset() : integer(-size);
    break;
  case 4:
    loop.values[1] = random.percent(50) ? earlyStop(extent, size) : extent + integer(size);
    break;
  case 5: // Each program has its own count of trips, as under a causal mask. Some have none.
    loop.values[1] = op("minimum", {(ofGrid.step + integer(random.below(3))) * size, extent});
    break;
  case 6:
    loop.values[0] = ofGrid.step * size;
    break;
  case 7: { // A length that comes from data, as would any index that check mode then objects to.
    std::string lengths = newTensor(Role::In, I32, {ofGrid.steps}, Fill::Ordinary);
    Expr length = cast(access("load", lengths, {ofGrid.step}, {}, {}), I64);
    loop.values[1] = op("%", {length, extent + integer(1)});
    program.checked = false;
    break;
  }
  default:
    break;
  }
  loop.body = nested([&] {
    scope.walks.push_back(walk);
    scope.repeats *= std::max<int64_t>(steps, 1);
    scope.inLoop = true;
    body(walk);
  });
  emit(std::move(loop));
}

Expr Generator::newTotal(const Place &place) {
  Type type{resultOfDot(products->element), home};
  switch (random.weighted({72, 10, 6, 6, 6})) {
  case 1:
    return define(loadBox(type.element, place.rows, place.columns));
  case 2: // An `i32` then wraps.
    return define(broadcast(type.element == I32 ? nearWrap(I32, 99) : constant(F32), home));
  case 3:
    return define(value(type, 1));
  case 4:
    return define(singleProduct(place, {}));
  default:
    return define(broadcast(integer(0, type.element), home));
  }
}

/// One that needs no loop.
Expr Generator::singleProduct(const Place &place, Expr start) {
  Walk inner = singleStep(products->depth);
  Expr a = matrix(products->element, place.rows, inner);
  return product(a, matrix(products->element, inner, place.columns), std::move(start));
}

/// Adds a loop's products to `total`.
void Generator::accumulate(const Expr &total, const Place &place) {
  int mayNest = scope.depth < 3;
  switch (random.weighted({52, 14, 20, 6 * mayNest, 5 * mayNest, 3})) {
  case 0:
    return productLoop(total, place);
  case 1:
    return twinLoop(total, place);
  case 2:
    return attentionLoop(total, place);
  case 3:
    return walkLoop(1, stepsWithin(3), [&](const Walk &) { accumulate(total, place); });
  case 4:
    return emit({If, {}, {condition()}, nested([&] { accumulate(total, place); })});
  default:
    return emit({Assign, {total.name}, {singleProduct(place, total)}});
  }
}

/// The loop over the products' inner axis. Its body has `dots` of them.
void Generator::innerLoop(const Expr &total, const Place &place, int64_t dots,
                          const std::function<void(const Walk &)> &body) {
  int64_t room = std::max<int64_t>(repeatLimit / scope.repeats / dots, 1);
  int64_t steps = random.percent(5) ? 0 : stepsWithin(std::min<int64_t>(room, 11));
  if (steps == 0) // So that some product still reaches the result.
    emit({Assign, {total.name}, {singleProduct(place, total)}});
  walkLoop(products->depth, steps, [&](const Walk &inner) {
    auto interrupt = [&] {
      if (random.percent(3))
        emit({If, {}, {condition()}, nested([&] { jump(); })});
      else if (random.percent(5))
        statement();
    };
    interrupt();
    body(inner);
    interrupt();
  });
}

void Generator::addProduct(const Expr &total, const Expr &a, const Expr &b) {
  Statement straight{Assign, {total.name}, {product(a, b, total)}};
  switch (random.weighted({84, 7, 5, 4})) {
  case 1: // It rounds differently, so the compiler must not make it the same.
    return emit({Assign, {total.name}, {total + product(a, b, {})}});
  case 2:
    return emit(
        {Assign, {total.name}, {product(a, b, op("-", {integer(1, total.type.element), total}))}});
  case 3:
    return emit({If, {}, {condition()}, {straight}});
  default:
    return emit(std::move(straight));
  }
}

void Generator::productLoop(const Expr &total, const Place &place) {
  Element element = products->element;
  Expr earlyA, earlyB, rowSums;
  if (random.percent(8))
    earlyA = intermediate(matrix(element, place.rows, singleStep(products->depth)));
  else if (random.percent(8))
    earlyB = intermediate(matrix(element, singleStep(products->depth), place.columns));
  if (random.percent(8)) // An operand that is also wanted in registers.
    rowSums = define(broadcast(integer(0, total.type.element), {home[0]}));
  innerLoop(total, place, 1, [&](const Walk &inner) {
    Expr a = earlyA ? earlyA : matrix(element, place.rows, inner);
    Expr b = earlyB ? earlyB : matrix(element, inner, place.columns);
    if (rowSums) {
      a = intermediate(a);
      Expr sums = combined("sum", {cast(a, total.type.element)}, {1}, false);
      emit({Assign, {rowSums.name}, {rowSums + sums}});
    }
    addProduct(total, a, b);
  });
}

/// Two products that share an operand, as a gated layer's do.
void Generator::twinLoop(const Expr &total, const Place &place) {
  Element element = products->element;
  Expr twin = random.percent(75) ? newTotal(place) : total;
  innerLoop(total, place, 2, [&](const Walk &inner) {
    auto newA = [&] { return intermediate(matrix(element, place.rows, inner)); };
    auto newB = [&] { return intermediate(matrix(element, inner, place.columns)); };
    Expr a = newA(), b = newB();
    addProduct(total, a, b);
    if (random.percent(65))
      b = newB();
    else
      a = newA();
    addProduct(twin, a, b);
  });
  if (twin.name != total.name && random.percent(60)) {
    emit({Assign, {total.name}, {op(random.oneOf({"-", "maximum"}), {total, twin})}});
    unread.erase(twin.name);
  }
}

/// The first product of each trip, after a reduction along its rows, is an operand of the second.
void Generator::attentionLoop(const Expr &total, const Place &place) {
  Element element = products->element, wide = total.type.element;
  Walk features = singleStep(random.percent(60) ? std::min<int64_t>(home[1], 64)
                                                : int64_t{1} << random.between(2, 6));
  Expr queries = intermediate(matrix(element, place.rows, features));
  Expr top, sums;
  if (wide == F32 && random.percent(55)) {
    top = define(broadcast(literal(F32, encode(F32, -0x1p20)), {home[0], 1}));
    sums = define(broadcast(integer(0, F32), {home[0], 1}));
  }
  innerLoop(total, place, 2, [&](const Walk &keys) {
    Expr scores = product(queries, matrix(element, features, keys), {});
    // Scores then differ by a few, so that many of the weights count.
    scores =
        wide == F32 ? op("*", {scores, literal(F32, encode(F32, 0x1p-8))}) : op(">>", scores, 8);
    if (random.percent(30)) {
      Expr isSeen = op("<=", {boxIndex(keys, 1), boxIndex(place.rows, 0) + integer(keys.block)});
      scores = op("where", {isSeen, scores, literal(wide, encode(wide, top ? -INFINITY : 0))});
    }
    scores = intermediate(scores);
    Expr start = total, weights;
    if (top) { // An online softmax.
      Expr newTop = intermediate(op("maximum", {top, combined("max", {scores}, {1}, true)}));
      Expr shrink = intermediate(op("exp2", {op("-", {top, newTop})}));
      weights = intermediate(op("exp2", {op("-", {scores, newTop})}));
      Expr newSums = op("fma", {sums, shrink, combined("sum", {weights}, {1}, true)});
      emit({Assign, {top.name, sums.name}, {newTop, newSums}});
      start = op("*", {total, shrink});
    } else {
      weights = random.percent(20) ? scores : op("-", {scores, collapsed(scores, {1}, true)});
    }
    Expr values = matrix(element, keys, place.columns);
    emit({Assign, {total.name}, {product(cast(weights, element), values, start)}});
  });
  if (top && random.percent(60)) {
    emit({Assign, {total.name}, {op("/", {total, op("maximum", sums, 1)})}});
    unread.erase(top.name);
    unread.erase(sums.name);
  }
}

void Generator::storeTotal(const Expr &total, const Place &place) {
  Element wide = total.type.element;
  unread.erase(total.name);
  Expr result = total;
  switch (random.weighted({68, 10, 6, 8, 8})) {
  case 1: // A bias.
    result = total + loadBox(wide, singleStep(1), place.columns);
    break;
  case 2:
    result = op("-", {total, collapsed(total, {random.below(2)}, true)});
    break;
  case 3:
    result = mixed(total, value(total.type, 1));
    break;
  case 4: // Statistics alone.
    return store(collapsed(total, someAxes(2), false));
  default:
    break;
  }
  // A narrow type hides a fault in the last bits.
  if (random.percent(45))
    result = cast(result, wide == I32 ? random.oneOf({I8, F32, BF16}) : random.oneOf({BF16, F16}));
  random.percent(85) ? storeBox(result, place) : store(result);
}

} // namespace kiln::fuzz
