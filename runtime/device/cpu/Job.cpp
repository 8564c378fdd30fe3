#include "runtime/device/cpu/Job.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime::cpu {

std::string Job::describeProgram(int64_t number) const {
  if (kernel.launch.persistentBlocks)
    return llvm::formatv("block {0}", number);
  if (kernel.launch.pack > 1)
    return llvm::formatv("block {0} of {1} programs", number, kernel.launch.pack);
  const auto [x, y, z] = pointOf(grid, number);
  if (grid[2] > 1)
    return llvm::formatv("program ({0}, {1}, {2})", x, y, z);
  if (grid[1] > 1)
    return llvm::formatv("program ({0}, {1})", x, y);
  return llvm::formatv("program {0}", x);
}

std::string Job::describeBlock(uint32_t rank) const {
  return kernel.launch.cluster > 1 ? " of block " + std::to_string(rank) : "";
}

} // namespace kiln::runtime::cpu
