#include "tests/random/Tiles.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace kiln::fuzz {
namespace {

/// How far apart neighbours along `axis` are in the flat order.
int64_t strideOf(const Dims &shape, int64_t axis) {
  return countOf({shape.begin() + axis + 1, shape.end()});
}

/// Element `(i, j...)` of the result is `tile`'s at `start + i * strides[0] + j * strides[1]...`.
Tile stridedCopy(const Tile &tile, const Dims &shape, const Dims &strides, int64_t start = 0) {
  Tile result{{tile.type.element, shape}, std::vector<Bits>(countOf(shape))};
  Dims at(shape.size());
  for (Bits &element : result.elements) {
    element = tile.elements[start];
    for (size_t axis = shape.size(); axis-- > 0;) {
      start += strides[axis];
      if (++at[axis] < shape[axis])
        break;
      start -= strides[axis] * std::exchange(at[axis], 0);
    }
  }
  return result;
}

/// The elements at some flat positions, as tiles of one axis.
Tiles pick(const Tiles &tiles, const Dims &positions) {
  Tiles result;
  for (const Tile &tile : tiles) {
    result.push_back({{tile.type.element, {std::ssize(positions)}}, {}});
    for (int64_t position : positions)
      result.back().elements.push_back(tile.elements[position]);
  }
  return result;
}

void put(Tiles &tiles, const Dims &positions, const Tiles &values) {
  for (size_t which = 0; which < tiles.size(); ++which)
    for (size_t i = 0; i < positions.size(); ++i)
      tiles[which].elements[positions[i]] = values[which].elements[i];
}

/// The flat positions that have zeros at all of `bits`.
Dims positionsWithout(const Tiles &tiles, int64_t bits) {
  Dims positions;
  for (int64_t position = 0; position < std::ssize(tiles[0].elements); ++position)
    if (!(position & bits))
      positions.push_back(position);
  return positions;
}

/// Each element with zeros at `done` and `bit` takes in its partner across `bit`.
void combineAcross(Tiles &tiles, int64_t done, int64_t bit, const Combiner &combine) {
  Dims lower = positionsWithout(tiles, done | bit), higher = lower;
  for (int64_t &position : higher)
    position |= bit;
  put(tiles, lower, combine(pick(tiles, lower), pick(tiles, higher)));
}

int64_t bitsOfAxes(const Dims &shape, const Dims &axes) {
  int64_t bits = 0;
  for (int64_t axis : axes)
    bits |= (shape[axis] - 1) * strideOf(shape, axis);
  return bits;
}

} // namespace

Tile broadcastTile(Tile tile, const Dims &shape) {
  if (tile.type.shape == shape)
    return tile;
  Dims strides(shape.size());
  for (int64_t axis = 0; axis < std::ssize(tile.type.shape); ++axis)
    strides[axis] = tile.type.shape[axis] == 1 ? 0 : strideOf(tile.type.shape, axis);
  return stridedCopy(tile, shape, strides);
}

Tile transposeTile(const Tile &tile, const Dims &order) {
  Dims shape, strides;
  for (int64_t axis : order) {
    shape.push_back(tile.type.shape[axis]);
    strides.push_back(strideOf(tile.type.shape, axis));
  }
  return stridedCopy(tile, shape, strides);
}

Tile sliceTile(const Tile &tile, int64_t axis, int64_t start, const Type &result) {
  int64_t inner = strideOf(tile.type.shape, axis), whole = inner * tile.type.shape[axis];
  int64_t outer = countOf(tile.type.shape) / whole;
  return {result,
          stridedCopy(tile, {outer, countOf(result.shape) / outer}, {whole, 1}, start * inner)
              .elements};
}

Tile concatTiles(const Tile &a, const Tile &b, int64_t axis) {
  Tile result{a.type, {}};
  result.type.shape[axis] *= 2;
  int64_t run = strideOf(a.type.shape, axis - 1);
  for (int64_t start = 0; start < std::ssize(a.elements); start += run)
    for (const Tile *part : {&a, &b})
      std::copy_n(part->elements.begin() + start, run, std::back_inserter(result.elements));
  return result;
}

Tile takeFromTile(const Tile &tile, const Tile &index, int64_t axis) {
  // The other axes broadcast.
  Dims shape = broadcastShapes(tile.type.shape, index.type.shape);
  int64_t size = shape[axis] = tile.type.shape[axis], inner = strideOf(shape, axis);
  const std::vector<Bits> rows = broadcastTile(tile, shape).elements;
  shape[axis] = index.type.shape[axis];
  Tile result = broadcastTile(index, shape);
  result.type.element = tile.type.element;
  for (int64_t i = 0; i < std::ssize(result.elements); ++i) {
    int64_t at = toInt64(index.type.element, result.elements[i]), outer = i / inner / shape[axis];
    result.elements[i] = at < 0 || at >= size ? 0 : rows[(outer * size + at) * inner + i % inner];
  }
  return result;
}

Tile sortingOrder(const Tile &tile, int64_t axis, bool descending) {
  const auto &[element, shape] = tile.type;
  int64_t stride = strideOf(shape, axis);
  Tile order{{Element::I64, shape}, tile.elements};
  for (int64_t start : positionsWithout({tile}, bitsOfAxes(shape, {axis}))) {
    std::vector<std::tuple<bool, Exact, bool>> keys;
    for (int64_t i = 0; i < shape[axis]; ++i) {
      Exact value = decode(element, tile.elements[start + i * stride]);
      keys.push_back(std::isnan(value) ? std::tuple(true, Exact{0}, false)
                                       : std::tuple(false, value, !std::signbit(value)));
    }
    Dims row(shape[axis]);
    std::iota(row.begin(), row.end(), 0);
    std::ranges::sort(row, [&](int64_t a, int64_t b) {
      return keys[a] == keys[b] ? a < b : (keys[a] < keys[b]) != descending;
    });
    for (int64_t i = 0; i < shape[axis]; ++i)
      order.elements[start + i * stride] = row[i];
  }
  return order;
}

Tile bitcastTile(const Tile &tile, const Type &result) {
  int64_t from = widthOf(tile.type.element), to = widthOf(result.element);
  std::vector<Bits> elements(countOf(result.shape));
  for (int64_t bit = 0; bit < to * std::ssize(elements); bit += std::min(from, to)) {
    Bits piece = visibleBits(tile.type.element, tile.elements[bit / from]) >> bit % from;
    elements[bit / to] |= wrap(result.element, piece << bit % to);
  }
  return {result, elements};
}

Tiles reduceTiles(Tiles tiles, const Dims &axes, const Dims &resultShape, const Combiner &combine) {
  int64_t reduced = bitsOfAxes(tiles[0].type.shape, axes), done = 0;
  for (int position : {0, 1, 2, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3})
    if (int64_t bit = reduced & int64_t{1} << position) {
      combineAcross(tiles, done, bit, combine);
      done |= bit;
    }
  tiles = pick(tiles, positionsWithout(tiles, reduced));
  for (Tile &tile : tiles)
    tile.type.shape = resultShape;
  return tiles;
}

Tiles scanTiles(const Tiles &tiles, int64_t axis, const Combiner &combine) {
  const Dims &shape = tiles[0].type.shape;
  int64_t stride = strideOf(shape, axis);
  // In `blocks[k]`, the first element of each aligned block of 2^k holds the block's total.
  std::vector<Tiles> blocks{tiles};
  for (int64_t size = 1; 2 * size < shape[axis]; size *= 2) {
    blocks.push_back(blocks.back());
    combineAcross(blocks.back(), (size - 1) * stride, size * stride, combine);
  }

  Tiles result = tiles;
  // Each round gives an element its next term, if it has one: a block of 2^level, and last x[i].
  for (int64_t level = std::ssize(blocks) - 1; level >= -1; --level) {
    bool last = level < 0;
    Dims firstTo, firstFrom, laterTo, laterFrom;
    for (int64_t position = 0; position < countOf(shape); ++position) {
      int64_t i = position / stride % shape[axis];
      if (!last && !(i >> level & 1))
        continue;
      int64_t start = last ? i : i >> (level + 1) << (level + 1);
      (start == 0 ? firstTo : laterTo).push_back(position);
      (start == 0 ? firstFrom : laterFrom).push_back(position - (i - start) * stride);
    }
    const Tiles &terms = last ? tiles : blocks[level];
    put(result, firstTo, pick(terms, firstFrom));
    put(result, laterTo, combine(pick(result, laterTo), pick(terms, laterFrom)));
  }
  return result;
}

Tile positionsAlong(const Dims &shape, const Dims &axes) {
  Dims reducedShape(shape.size(), 1);
  for (int64_t axis : axes)
    reducedShape[axis] = shape[axis];
  Tile positions{{Element::I64, reducedShape}, {}};
  for (int64_t position = 0; position < countOf(reducedShape); ++position)
    positions.elements.push_back(position);
  return broadcastTile(positions, shape);
}

} // namespace kiln::fuzz
