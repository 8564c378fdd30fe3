// `ldmatrix`, `mma.sync` and `wgmma`, for one warp.
#pragma once

#include "runtime/device/cpu/TensorCores.h"
#include "runtime/device/cpu/UnitCall.h"

#include <vector>

namespace kiln::runtime::cpu {

void readCells(const UnitCall &call);
void multiplyInWarp(const UnitCall &call);

/// One warp's chains of `wgmma`. Each is computed as it starts, and what it read must then stay as
/// it is until the chain has been waited for.
class Chains {
public:
  void start(const UnitCall &call);
  void await(const UnitCall &call);

  bool areDone() const { return ends.empty(); }
  void clear();

private:
  struct Chunk {
    uint32_t address;
    std::array<std::byte, support::kMaxAccessBytes> bytes;
  };
  /// Eight rows of a first operand, or columns of a second, for one step.
  using Lines = std::array<StepBytes, 8>;

  Lines readLines(const UnitCall &call, uint64_t descriptor, bool isTransposed, uint32_t first);

  std::vector<Chunk> read;
  std::vector<size_t> ends; ///< Of each chain's chunks, oldest first.
  std::vector<Factors> columns;
};

} // namespace kiln::runtime::cpu
