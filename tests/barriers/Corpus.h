// Kernels that need barriers, each beside its meaning in plain C++.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace kiln::test {

/// The run-time scalar `n`, which is how often the loops go round.
inline constexpr size_t kTrips = 3;

/// One program's row of each tensor. A row is two tiles long.
struct Rows {
  std::span<const uint32_t> x;
  std::span<uint32_t> y;
  size_t tile;

  /// The kernels' `turned`: an index that belongs to another thread, and mostly to another warp.
  size_t turned(size_t i) const { return (i + 45 * kTrips) % tile; }
  std::vector<uint32_t> copyOfY() const { return {y.begin(), y.end()}; }
};

struct Case {
  std::string name;
  /// Statements that see `x: u32[M, 2 * TILE]`, `inout y` of the same shape, `n: i64`,
  /// `r = program_id(0)`, `i = arange(TILE)` and `turned = (i + 45 * n) % TILE`.
  std::string body;
  void (*reference)(Rows);
  std::vector<unsigned> warps = {1, 4};
  size_t tile = 512;
  bool isInPlace = false;      ///< Whether `x` and `y` are the same memory.
  unsigned fewestBarriers = 1; ///< With fewer, the kernel no longer tests what its name says.
};

std::vector<Case> tensorHazards();
std::vector<Case> sharedHazards();

} // namespace kiln::test
