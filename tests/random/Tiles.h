// Whole tiles as plain row-major arrays: moving their elements, and combining them in order.
#pragma once

#include "tests/random/Program.h"

namespace kiln::fuzz {

/// A tile or a scalar.
struct Tile {
  Type type;
  std::vector<Bits> elements;
};
using Tiles = std::vector<Tile>;

Tile broadcastTile(Tile tile, const Dims &shape);
Tile transposeTile(const Tile &tile, const Dims &order);
Tile sliceTile(const Tile &tile, int64_t axis, int64_t start, const Type &result);
Tile concatTiles(const Tile &a, const Tile &b, int64_t axis);
Tile takeFromTile(const Tile &tile, const Tile &index, int64_t axis);
/// The positions along `axis` that would sort each row: -0 is below +0, NaN is the largest, and
/// equal elements keep their order.
Tile sortingOrder(const Tile &tile, int64_t axis, bool descending);
Tile bitcastTile(const Tile &tile, const Type &result);

/// Combines pairs, element by element. Each side has one tile for each value that is reduced.
using Combiner = std::function<Tiles(const Tiles &lower, const Tiles &higher)>;

/// Removes one reduced bit of the flat index at a time: those among the lowest three upwards, and
/// then the rest from the highest down.
Tiles reduceTiles(Tiles tiles, const Dims &axes, const Dims &resultShape, const Combiner &combine);
/// Element `i` is `((B1 + B2) + ...) + x[i]`, where the `B` are the aligned power-of-two blocks
/// that make up `[0, i)`, largest first, each a balanced tree.
Tiles scanTiles(const Tiles &tiles, int64_t axis, const Combiner &combine);
/// For each element, its row-major position among those that `axes` reduce with it.
Tile positionsAlong(const Dims &shape, const Dims &axes);

} // namespace kiln::fuzz
