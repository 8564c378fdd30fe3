// Runs programs, one at a time, on one thread of the host.
#pragma once

#include "support/HostInterface.h"

#include <vector>

namespace kiln::runtime {

class Checker;

struct Launch {
  const support::host::Kernel &kernel;
  std::array<int64_t, 3> grid;
  const uint64_t *arguments;

  int64_t programs() const { return grid[0] && grid[1] ? grid[0] * grid[1] * grid[2] : 0; }
  /// Programs are numbered with the first axis fastest.
  std::array<int64_t, 3> programId(int64_t number) const {
    return {number % grid[0], number / grid[0] % grid[1], number / grid[0] / grid[1]};
  }
};

/// Keeps its buffers from one launch to the next.
class Worker : public support::host::Program {
public:
  /// Runs the programs numbered from `first` to before `end`.
  void run(const Launch &launch, int64_t first, int64_t end);

  static void *allocateFrame(Program *program, uint32_t thread, uint64_t bytes);

  Checker *checker = nullptr;
  uint32_t runningThread = 0;

private:
  struct alignas(16) Line {
    std::array<std::byte, 16> bytes;
  };

  void runTogether(const support::host::Kernel &kernel);
  void runWarp(const support::host::Kernel &kernel, uint32_t firstThread);

  std::vector<Line> sharedMemory;
  std::vector<Line> frames;
  std::vector<uint32_t> shuffled;
  std::vector<void *> coroutines;
};

} // namespace kiln::runtime
