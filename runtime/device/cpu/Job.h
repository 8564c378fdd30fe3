// One launch, as the CPU runner sees it.
#pragma once

#include "runtime/device/cpu/StopFlag.h"
#include "support/HostInterface.h"

#include <optional>
#include <string>

namespace kiln::runtime::cpu {

/// The point of `grid` that has this number, with the first axis fastest.
inline support::Grid pointOf(const support::Grid &grid, int64_t number) {
  return {number % grid[0], number / grid[0] % grid[1], number / grid[0] / grid[1]};
}

struct Job {
  const support::host::Kernel &kernel;
  support::Grid grid; ///< Of programs.
  const uint64_t *arguments;
  std::optional<uint64_t> seed; ///< Of each program's `ThreadOrder`.
  mutable StopFlag stop = {};

  /// Programs that share a block are run, counted and numbered as one.
  int64_t programs() const {
    const int64_t all = grid[0] && grid[1] ? grid[0] * grid[1] * grid[2] : 0;
    return kernel.launch.persistentBlocks ? std::min<int64_t>(all, kernel.launch.persistentBlocks)
                                          : (all + kernel.launch.pack - 1) / kernel.launch.pack;
  }

  /// Such as "program (3, 1)".
  std::string describeProgram(int64_t number) const;
  /// Such as " of block 1", to follow a thread or a warp. Empty where a program is one block.
  std::string describeBlock(uint32_t rank) const;
};

} // namespace kiln::runtime::cpu
