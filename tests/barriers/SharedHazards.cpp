// Kernels whose threads exchange values through shared memory.

#include "tests/barriers/Corpus.h"

#include <algorithm>
#include <numeric>

namespace kiln::test {
namespace {

using Tile = std::vector<uint32_t>;

/// A reduction or a scan uses shared memory only where its tile is spread over several warps. A
/// smaller tile may instead be copied to each of them.
const std::vector<unsigned> kSeveralWarps = {4, 16};
constexpr size_t kSpreadTile = 4096;

Tile loaded(Rows r) { return {r.x.begin(), r.x.begin() + r.tile}; }
void store(Rows r, const Tile &tile) { std::ranges::copy(tile, r.y.begin()); }
uint32_t sum(const Tile &tile) { return std::accumulate(tile.begin(), tile.end(), uint32_t{0}); }

Tile exclusiveOr(Tile tile, uint32_t value) {
  for (uint32_t &element : tile)
    element ^= value;
  return tile;
}

Tile runningSums(Tile tile) {
  std::partial_sum(tile.begin(), tile.end(), tile.begin());
  return tile;
}

Tile takeTurned(Rows r, const Tile &tile) {
  Tile taken(tile.size());
  for (size_t i = 0; i < tile.size(); ++i)
    taken[i] = tile[r.turned(i)];
  return taken;
}

Tile transposed(const Tile &tile, size_t columns) {
  Tile result(tile.size());
  for (size_t i = 0; i < tile.size(); ++i)
    result[i % columns * (tile.size() / columns) + i / columns] = tile[i];
  return result;
}

std::vector<Case> combining() {
  return {
      {"sum", R"(
    store(y[r, 0], sum(load(x[r, i]))))",
       [](Rows r) { r.y[0] = sum(loaded(r)); }, kSeveralWarps, kSpreadTile},
      {"argmax", R"(
    store(y[r, 0], u32(argmax(load(x[r, i])))))",
       [](Rows r) { r.y[0] = std::ranges::max_element(r.x.first(r.tile)) - r.x.begin(); },
       kSeveralWarps, kSpreadTile},
      {"column_sums", R"(
    store(y[r, arange(16)], sum(reshape(load(x[r, i]), [TILE // 16, 16]), 0)))",
       [](Rows r) {
         std::ranges::fill(r.y.first(16), 0);
         for (size_t i = 0; i < r.tile; ++i)
           r.y[i % 16] += r.x[i];
       },
       kSeveralWarps, kSpreadTile},
      {"running_sums", R"(
    store(y[r, i], cumsum(load(x[r, i]))))",
       [](Rows r) { store(r, runningSums(loaded(r))); }, kSeveralWarps, kSpreadTile},
  };
}

std::vector<Case> moving() {
  return {
      {.name = "transpose",
       .body = R"(
    store(y[r, i], reshape(transpose(reshape(load(x[r, i]), [64, 64])), [TILE])))",
       .reference = [](Rows r) { store(r, transposed(loaded(r), 64)); },
       .tile = 4096},
      {"take", R"(
    store(y[r, i], take(load(x[r, i]), turned)))",
       [](Rows r) { store(r, takeTurned(r, loaded(r))); }},
      {"merged_store", R"(
    rows = arange(32)[:, None]
    store(y[r, 17 * rows], load(x[r, TILE + rows]))
    store(y[r, 17 * rows + 1 + arange(16)[None, :]], reshape(load(x[r, i]), [32, 16])))",
       [](Rows r) {
         for (size_t i = 0; i < r.tile; ++i) {
           r.y[i / 16 * 17] = r.x[r.tile + i / 16];
           r.y[i / 16 * 17 + 1 + i % 16] = r.x[i];
         }
       }},
      // These tiles have 64 KB, which is more than one exchange may take.
      {.name = "transpose_in_rounds",
       .body = R"(
    store(y[r, i], reshape(transpose(reshape(load(x[r, i]), [128, 128])), [TILE])))",
       .reference = [](Rows r) { store(r, transposed(loaded(r), 128)); },
       .warps = {32},
       .tile = 16384,
       .fewestBarriers = 3},
      {.name = "take_in_rounds",
       .body = R"(
    store(y[r, i], take(load(x[r, i]), turned)))",
       .reference = [](Rows r) { store(r, takeTurned(r, loaded(r))); },
       .warps = {32},
       .tile = 16384,
       .fewestBarriers = 3},
  };
}

/// A later exchange writes the memory that an earlier one read.
std::vector<Case> reusing() {
  return {
      {"three_sums", R"(
    v = load(x[r, i])
    v ^= sum(v)
    v ^= sum(v)
    store(y[r, i], v ^ sum(v)))",
       [](Rows r) {
         Tile v = loaded(r);
         for (int count = 0; count < 3; ++count)
           v = exclusiveOr(v, sum(v));
         store(r, v);
       },
       kSeveralWarps, kSpreadTile},
      {"take_then_scan_then_take", R"(
    v = take(load(x[r, i]), turned)
    v = cumsum(v)
    store(y[r, i], take(v, turned)))",
       [](Rows r) { store(r, takeTurned(r, runningSums(takeTurned(r, loaded(r))))); },
       kSeveralWarps, kSpreadTile},
      {"sum_in_a_loop", R"(
    v = load(x[r, i])
    for step in range(n):
        v ^= sum(v)
    store(y[r, i], v))",
       [](Rows r) {
         Tile v = loaded(r);
         for (size_t step = 0; step < kTrips; ++step)
           v = exclusiveOr(v, sum(v));
         store(r, v);
       },
       kSeveralWarps, kSpreadTile},
      {"take_in_a_while_loop", R"(
    v, left = load(x[r, i]), n
    while left > 0:
        v = take(v, turned)
        left -= 1
    store(y[r, i], v))",
       [](Rows r) {
         Tile v = loaded(r);
         for (size_t step = 0; step < kTrips; ++step)
           v = takeTurned(r, v);
         store(r, v);
       }},
      {"take_in_and_after_a_branch", R"(
    v = load(x[r, i])
    if load(x[r, 0]) % 2 == 0:
        v = take(v, turned)
    store(y[r, i], take(v + 1, turned)))",
       [](Rows r) {
         Tile v = r.x[0] % 2 == 0 ? takeTurned(r, loaded(r)) : loaded(r);
         for (uint32_t &element : v)
           ++element;
         store(r, takeTurned(r, v));
       }},
      {.name = "merged_store_in_a_loop",
       .body = R"(
    rows, columns = arange(32)[:, None], arange(16)[None, :]
    for step in range(3):
        first = 544 * step + 17 * rows
        store(y[r, first], u32(rows))
        store(y[r, first + 1 + columns], load(x[r, 512 * step + 16 * rows + columns])))",
       .reference =
           [](Rows r) {
             for (size_t row = 0; row < 96; ++row) {
               r.y[17 * row] = row % 32;
               std::ranges::copy(r.x.subspan(16 * row, 16), r.y.subspan(17 * row + 1).begin());
             }
           },
       .tile = 1024},
      // With several warps, the exchange's barrier is all that orders the load and the store.
      {"sum_between_a_load_and_a_store", R"(
    v = load(y[r, i])
    store(y[r, turned], v ^ sum(v)))",
       [](Rows r) {
         const Tile v(r.y.begin(), r.y.begin() + r.tile);
         const uint32_t total = sum(v);
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.turned(i)] = v[i] ^ total;
       }},
  };
}

} // namespace

std::vector<Case> sharedHazards() {
  std::vector<Case> all;
  for (const auto &group : {combining(), moving(), reusing()})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

} // namespace kiln::test
