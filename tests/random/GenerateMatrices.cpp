// The accesses of a matrix product. A "box" is a block of a tensor, indexed by a scalar plus an
// `arange` on each of two axes. TMA copies those, and `cp.async` whole rows from anywhere, so most
// accesses here are one of the two, and the rest are near misses.
#include "tests/random/Generator.h"

#include <algorithm>
#include <numeric>

namespace kiln::fuzz {

using enum Element;

/// For an axis that one tile covers.
Generator::Walk Generator::singleStep(int64_t size) {
  return {integer(0), extentFor(size, 1), integer(0), integer(1), size, false};
}

/// Along `axis` of a tile of two axes.
Expr Generator::boxIndex(const Walk &walk, size_t axis) {
  Dims shape{1, 1};
  shape[axis] = walk.block;
  return random.percent(50) ? reshape(walk.base + arange(walk.block), shape)
                            : walk.base + reshape(arange(walk.block), shape);
}

Generator::Box Generator::boxAt(const Walk &rows, const Walk &columns) {
  Box box{{rows.block, columns.block},
          {rows.extent, columns.extent},
          {},
          {{rows.base, rows.extent, 0, 1}, {columns.base, columns.extent, 1, 2}}};
  for (Walk walk : {rows, columns}) {
    // One offset for all programs, so that their boxes stay apart.
    if (random.percent(12))
      walk.base =
          walk.base + (random.percent(65)
                           ? smallOffset()
                           : integer(random.oneOf({-walk.block, walk.block / 2, walk.block})));
    box.indices.push_back(boxIndex(walk, box.indices.size()));
  }
  return box;
}

/// As a batch's axis comes first, and a head's may lie between the rows and the columns.
void Generator::addScalarAxis(Box &box, const Expr &index, const Expr &extent) {
  int64_t axis = random.percent(75) ? 0 : std::ssize(box.indices) - 1;
  box.indices.insert(box.indices.begin() + axis, index);
  box.extents.insert(box.extents.begin() + axis, extent);
}

Expr Generator::boxMask(const Box &box) {
  if (random.percent(50))
    return bound(box.coordinates, box.shape);
  // What a Triton user writes.
  Expr mask;
  for (const Coordinate &coordinate : box.coordinates)
    if (!mask || random.percent(50))
      mask = both(mask, op("<", {position(coordinate, box.shape), coordinate.extent}));
  return mask;
}

std::string Generator::newMatrix(Role role, Element element, const Box &box) {
  std::string name = newTensor(role, element, box.extents, productFill());
  products->matrices.insert(name);
  return name;
}

/// Makes the rows of `box` come from a table. Says whether some may be out of range.
bool Generator::gatherRows(Box &box) {
  Expr row = box.indices[0], length = box.extents[0];
  auto lookUpIn = [&](const Expr &extent, const Expr &index, Fill fill) {
    return access("load", newTensor(Role::In, random.oneOf({I32, I32, I64}), {extent}, fill),
                  {index}, {}, {});
  };
  if (random.percent(35)) { // Pages of rows.
    int64_t pageSize = random.oneOf({4, 16, 16, 64});
    box.indices[0] = op("%", row, pageSize);
    box.extents[0] = integer(pageSize);
    box.indices.insert(box.indices.begin(), lookUpIn(op("cdiv", length, pageSize),
                                                     op("//", row, pageSize), Fill::SmallIntegers));
    box.extents.insert(box.extents.begin(), newExtent(random.between(16, 21)));
    return true;
  }
  bool mayMiss = random.percent(50);
  int64_t count = mayMiss ? random.between(16, 24) : random.between(1, 200);
  box.indices[0] = mayMiss ? lookUpIn(length, row, Fill::SmallIntegers)
                           : op("%", lookUpIn(length, row, Fill::Ordinary), count);
  box.extents[0] = newExtent(count);
  return mayMiss;
}

Expr Generator::loadBox(Element element, const Walk &rows, const Walk &columns) {
  Box box = boxAt(rows, columns);
  Expr mask, other;
  switch (random.weighted({products->isTidy ? 600 : 45, 12, 14, 7, 5})) {
  case 1:
    mask = boxMask(box);
    other = random.percent(70) ? Expr() : integer(random.between(-2, 3), element);
    break;
  case 2:
    // Check mode lets an index from data be out of range only where there is an `other`.
    if (gatherRows(box))
      other = integer(0, element);
    mask = random.percent(30) ? boxMask(box) : Expr();
    break;
  case 3: // Only +0 is what a copy fills in.
    other = random.percent(20) ? constant(element)
                               : literal(element, encode(element, random.oneOf({1.0, -2.5, -0.0})));
    break;
  case 4: {
    Expr &index = box.indices[random.below(2)];
    index = random.percent(50) ? cast(index, I32) : bent(index, 1);
    break;
  }
  default:
    break;
  }
  if (Walk walk = random.oneOf(scope.walks); walk.block == 1 && random.percent(75))
    addScalarAxis(box, walk.step, walk.steps);
  else if (random.percent(10))
    addScalarAxis(box, random.percent(50) ? integer(1) : newScalar(I64, random.between(-1, 2)),
                  newExtent(random.between(2, 3)));
  std::string tensor = newMatrix(Role::In, element, box);
  return broadcast(access("load", tensor, box.indices, mask, other), box.shape);
}

/// An operand of a `dot`.
Expr Generator::matrix(Element element, const Walk &rows, const Walk &columns) {
  auto loaded = [&](Element stored) {
    return random.percent(70) ? loadBox(stored, rows, columns)
                              : transpose(loadBox(stored, columns, rows), {1, 0});
  };
  switch (random.weighted({products->isTidy ? 300 : 80, 5, element == I8 ? 0 : 4, 3})) {
  case 0:
    return loaded(element);
  case 1:
    return cast(loaded(random.oneOf({I8, U8, F8E4M3, BF16, F32})), element);
  case 2: { // Quantised, with a scale for each column.
    Expr codes = cast(loaded(I8), F32);
    return cast(op("*", {codes, loadBox(F32, singleStep(1), columns)}), element);
  }
  default:
    return value({element, {rows.block, columns.block}}, 1);
  }
}

void Generator::storeBox(Expr value, const Place &place) {
  bool isTransposed = random.percent(12);
  Box box = isTransposed ? boxAt(place.columns, place.rows) : boxAt(place.rows, place.columns);
  if (isTransposed)
    value = transpose(std::move(value), {1, 0});
  Expr mask = random.percent(12) ? boxMask(box) : Expr();
  // Without an axis of its own, each trip of a loop writes over the last.
  for (const Walk &walk : place.others)
    if (walk.isGrid || random.percent(80))
      addScalarAxis(box, walk.step, walk.steps);

  bool isRead = random.percent(12);
  Element element = value.type.element;
  std::string tensor = newMatrix(isRead ? Role::InOut : Role::Out, element, box);
  Expr contents = access("load", tensor, box.indices, {}, {});
  if (isRead && random.percent(60)) {
    Element wide = isFloat(element) ? F32 : element;
    value = cast(cast(value, wide) + cast(contents, wide), element);
  }
  write(access("store", tensor, box.indices, mask, std::move(value)));
  if (isRead && random.percent(60)) // It must wait for a store that is still in flight.
    define(contents);
}

/// Mostly what a copy of 16 bytes at a time needs, however ragged the extents are.
View Generator::matrixView(const TensorParameter &tensor) {
  View view;
  size_t rank = tensor.extents.size();
  view.order.resize(rank);
  std::iota(view.order.begin(), view.order.end(), 0);
  if (random.percent(tensor.role == Role::In ? 30 : 12))
    std::swap(view.order[rank - 2], view.order[rank - 1]);
  else if (random.percent(8))
    random.shuffle(view.order);
  int64_t unit = 16 / bytesOf(tensor.element);
  int64_t rowLength = extentValue(program, tensor.extents[view.order.back()]);
  view.padding = (-rowLength & (unit - 1)) + unit * random.oneOf({0, 0, 0, 1, 3});
  view.offset = unit * random.oneOf({0, 0, 1, 5});
  if (random.percent(plainness))
    return view;

  switch (random.weighted({25, 25, 50})) {
  case 0:
    view.offset += random.between(1, unit - 1);
    break;
  case 1:
    view.padding = random.oneOf<int64_t>({0, view.padding + unit / 2, random.between(1, 9)});
    break;
  default:
    view.steps.assign(rank, 1);
    view.steps[random.below(rank)] = random.oneOf({-1, 2, tensor.role == Role::In ? 0 : -2});
  }
  return view;
}

} // namespace kiln::fuzz
