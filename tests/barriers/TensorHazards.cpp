// Kernels in which two threads of a program touch one element of a tensor.

#include "tests/barriers/Corpus.h"

#include <algorithm>

namespace kiln::test {
namespace {

/// `store(y[r, turned], load(y[r, i]) + amount)`
void turn(Rows r, uint32_t amount) {
  const std::vector<uint32_t> old = r.copyOfY();
  for (size_t i = 0; i < r.tile; ++i)
    r.y[r.turned(i)] = old[i] + amount;
}

/// `store(y[r, i], load(x[r, i]))`
void copyFirstTile(Rows r) { std::ranges::copy(r.x.first(r.tile), r.y.begin()); }

/// `store(y[r, TILE + i], load(y[r, turned]))`
void fetchTurned(Rows r) {
  for (size_t i = 0; i < r.tile; ++i)
    r.y[r.tile + i] = r.y[r.turned(i)];
}

std::vector<Case> betweenTiles() {
  return {
      {"read_after_write", R"(
    store(y[r, i], load(x[r, i]))
    store(y[r, TILE + i], load(y[r, turned])))",
       [](Rows r) {
         copyFirstTile(r);
         fetchTurned(r);
       }},
      {"write_after_read", R"(
    store(y[r, turned], load(y[r, i]) + 1))",
       [](Rows r) { turn(r, 1); }},
      {"write_after_write", R"(
    store(y[r, i], 7)
    store(y[r, turned], load(x[r, i])))",
       [](Rows r) {
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.turned(i)] = r.x[i];
       }},
      {"shift_by_one", R"(
    store(y[r, i], load(y[r, i + 1])))",
       [](Rows r) { std::ranges::copy(r.y.subspan(1, r.tile), r.y.begin()); }},
      {"tile_with_copies", R"(
    few = arange(8)
    store(y[r, few], load(x[r, few]))
    store(y[r, TILE + i], load(y[r, i % 8])))",
       [](Rows r) {
         std::ranges::copy(r.x.first(8), r.y.begin());
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.tile + i] = r.x[i % 8];
       }},
      {.name = "in_place_write_after_read",
       .body = R"(
    store(y[r, turned], load(x[r, i]) + 1))",
       .reference = [](Rows r) { turn(r, 1); },
       .isInPlace = true},
      {.name = "in_place_read_after_write",
       .body = R"(
    store(y[r, i], load(x[r, i]) + 1)
    store(y[r, TILE + i], load(x[r, turned])))",
       .reference =
           [](Rows r) {
             for (size_t i = 0; i < r.tile; ++i)
               ++r.y[i];
             fetchTurned(r);
           },
       .isInPlace = true},
  };
}

/// Every thread loads a scalar, and thread 0 alone stores one.
std::vector<Case> withScalars() {
  return {
      {"scalar_store_then_scalar_load", R"(
    store(y[r, 0], load(x[r, 0]))
    store(y[r, TILE + i], load(y[r, 0]) + u32(i)))",
       [](Rows r) {
         r.y[0] = r.x[0];
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.tile + i] = r.x[0] + i;
       }},
      {"scalar_load_then_scalar_store", R"(
    old = load(y[r, 0])
    store(y[r, 0], load(x[r, 0]))
    store(y[r, TILE + i], old + u32(i)))",
       [](Rows r) {
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.tile + i] = r.y[0] + i;
         r.y[0] = r.x[0];
       }},
      {"tile_store_then_scalar_load", R"(
    store(y[r, i], load(x[r, i]))
    store(y[r, TILE], load(y[r, TILE - 1])))",
       [](Rows r) {
         copyFirstTile(r);
         r.y[r.tile] = r.x[r.tile - 1];
       }},
      {"tile_store_then_scalar_store", R"(
    store(y[r, i], load(x[r, i]))
    store(y[r, TILE - 1], 7))",
       [](Rows r) {
         copyFirstTile(r);
         r.y[r.tile - 1] = 7;
       }},
      {"scalar_store_then_tile_load", R"(
    store(y[r, TILE - 1], 7)
    store(y[r, TILE + i], load(y[r, i])))",
       [](Rows r) {
         r.y[r.tile - 1] = 7;
         std::ranges::copy(r.y.first(r.tile), r.y.subspan(r.tile).begin());
       }},
  };
}

std::vector<Case> withAtomics() {
  return {
      {"store_then_atomic", R"(
    store(y[r, i], load(x[r, i]))
    atomic_add(y[r, turned], 5))",
       [](Rows r) {
         for (size_t i = 0; i < r.tile; ++i)
           r.y[i] = r.x[i] + 5;
       }},
      {"atomic_then_load", R"(
    atomic_add(y[r, i % 4], load(x[r, i]))
    store(y[r, TILE + i], load(y[r, i % 4])))",
       [](Rows r) {
         for (size_t i = 0; i < r.tile; ++i)
           r.y[i % 4] += r.x[i];
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.tile + i] = r.y[i % 4];
       }},
      {"atomics_of_two_kinds", R"(
    atomic_add(y[r, i], 5)
    atomic_max(y[r, turned], load(x[r, i])))",
       [](Rows r) {
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.turned(i)] = std::max(r.y[r.turned(i)] + 5, r.x[i]);
       }},
  };
}

std::vector<Case> inLoops() {
  return {
      {"iterations_overlap", R"(
    for step in range(n):
        store(y[r, 100 * step + i], load(x[r, i])))",
       [](Rows r) {
         for (size_t step = 0; step < kTrips; ++step)
           std::ranges::copy(r.x.first(r.tile), r.y.subspan(100 * step).begin());
       }},
      {"each_iteration_turns", R"(
    for step in range(n):
        store(y[r, turned], load(y[r, i]) + u32(step)))",
       [](Rows r) {
         for (size_t step = 0; step < kTrips; ++step)
           turn(r, step);
       }},
      {"nested_loops", R"(
    for outer in range(n):
        for inner in range(outer + 1):
            store(y[r, turned], load(y[r, i]) + u32(inner)))",
       [](Rows r) {
         for (size_t outer = 0; outer < kTrips; ++outer)
           for (size_t inner = 0; inner <= outer; ++inner)
             turn(r, inner);
       }},
      {"before_a_loop", R"(
    store(y[r, i], load(x[r, i]))
    total = zeros([TILE], u32)
    for step in range(n):
        total += load(y[r, (turned + step) % TILE])
    store(y[r, TILE + i], total))",
       [](Rows r) {
         copyFirstTile(r);
         for (size_t i = 0; i < r.tile; ++i) {
           r.y[r.tile + i] = 0;
           for (size_t step = 0; step < kTrips; ++step)
             r.y[r.tile + i] += r.x[r.turned(i + step)];
         }
       }},
      {"after_a_loop", R"(
    for step in range(n):
        store(y[r, i], load(x[r, i]) + u32(step))
    store(y[r, TILE + i], load(y[r, turned])))",
       [](Rows r) {
         for (size_t i = 0; i < r.tile; ++i)
           r.y[i] = r.x[i] + kTrips - 1;
         fetchTurned(r);
       }},
      {"while_loop", R"(
    left = n
    while left > 0:
        store(y[r, turned], load(y[r, i]) + u32(left))
        left -= 1)",
       [](Rows r) {
         for (size_t left = kTrips; left > 0; --left)
           turn(r, left);
       }},
      // `laps` ends the loop where a mutant's threads never see the counter move.
      {"while_on_a_stored_counter", R"(
    store(y[r, 0], 0)
    laps = 0
    while laps < 9 and load(y[r, 0]) < u32(n):
        laps += 1
        store(y[r, 0], u32(laps))
    store(y[r, TILE + i], u32(laps)))",
       [](Rows r) {
         r.y[0] = kTrips;
         std::ranges::fill(r.y.subspan(r.tile), kTrips);
       }},
  };
}

/// The data sends some programs each way.
std::vector<Case> inBranches() {
  return {
      {"within_each_branch", R"(
    if load(x[r, 0]) % 2 == 0:
        store(y[r, turned], load(y[r, i]) + 1)
    else:
        store(y[r, i], load(x[r, i]))
        store(y[r, TILE + i], load(y[r, turned])))",
       [](Rows r) {
         if (r.x[0] % 2 == 0)
           return turn(r, 1);
         copyFirstTile(r);
         fetchTurned(r);
       }},
      {"into_a_branch", R"(
    store(y[r, i], load(x[r, i]))
    if load(x[r, 0]) % 2 == 0:
        store(y[r, TILE + i], load(y[r, turned])))",
       [](Rows r) {
         copyFirstTile(r);
         if (r.x[0] % 2 == 0)
           fetchTurned(r);
       }},
      {"out_of_a_branch", R"(
    if load(x[r, 0]) % 2 == 0:
        store(y[r, i], load(x[r, i]))
    store(y[r, TILE + i], load(y[r, turned])))",
       [](Rows r) {
         if (r.x[0] % 2 == 0)
           copyFirstTile(r);
         fetchTurned(r);
       }},
      // The barrier in the branch does not serve the programs that skip it.
      {"around_a_branch", R"(
    store(y[r, TILE + i], load(x[r, i]))
    if load(x[r, 0]) % 2 == 0:
        store(y[r, turned], load(y[r, i]) + 1)
    atomic_add(y[r, TILE + turned], 5))",
       [](Rows r) {
         if (r.x[0] % 2 == 0)
           turn(r, 1);
         for (size_t i = 0; i < r.tile; ++i)
           r.y[r.tile + i] = r.x[i] + 5;
       }},
  };
}

} // namespace

std::vector<Case> tensorHazards() {
  std::vector<Case> all;
  for (const auto &group : {betweenTiles(), withScalars(), withAtomics(), inLoops(), inBranches()})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

} // namespace kiln::test
