#include "runtime/device/cpu/Worker.h"

#include "runtime/device/cpu/Checker.h"
#include "support/LaunchShape.h"

#include <algorithm>

namespace kiln::runtime {
namespace {

using support::host::Kernel;
using support::host::Pause;

template <typename T>
T *atLeast(std::vector<T> &buffer, size_t size) {
  if (buffer.size() < size)
    buffer.resize(size);
  return buffer.data();
}

} // namespace

void Worker::run(const Launch &launch, int64_t first, int64_t end) {
  const Kernel &kernel = launch.kernel;
  const size_t shuffleSize = size_t{kernel.shuffleWords} * support::kWarpSize;
  arguments = launch.arguments;
  shared = atLeast(sharedMemory, kernel.sharedBytes / sizeof(Line) + 1)->bytes.data();
  outgoing = atLeast(shuffled, 2 * shuffleSize);
  incoming = outgoing + shuffleSize;

  // The kernel sees the blocks that a GPU would give it.
  const support::Grid blocks = support::LaunchShape().blocksFor(launch.grid);
  for (int64_t number = first; number < end; ++number) {
    std::ranges::copy(Launch{kernel, blocks, arguments}.programId(number), block.begin());
    if (kernel.resume)
      runTogether(kernel);
    else
      for (runningThread = 0; runningThread < kernel.threads; ++runningThread)
        kernel.start(this, runningThread);
  }
}

/// Each warp runs all the way to a barrier before the next starts. That is the least forgiving
/// order, so a missing barrier shows as a wrong result.
void Worker::runTogether(const Kernel &kernel) {
  coroutines.resize(kernel.threads);
  for (uint32_t thread = 0; thread < kernel.threads; ++thread)
    coroutines[thread] = kernel.start(this, thread);
  do {
    for (uint32_t thread = 0; thread < kernel.threads; thread += support::kWarpSize)
      runWarp(kernel, thread);
    if (checker)
      checker->passBarrier();
  } while (pause != Pause::End);
}

void Worker::runWarp(const Kernel &kernel, uint32_t firstThread) {
  do {
    for (uint32_t thread = firstThread; thread < firstThread + support::kWarpSize; ++thread) {
      runningThread = thread;
      kernel.resume(coroutines[thread]);
      if (checker)
        checker->observePause();
    }
    std::swap(outgoing, incoming);
  } while (pause == Pause::Shuffle);
}

void *Worker::allocateFrame(Program *program, uint32_t thread, uint64_t bytes) {
  auto &worker = static_cast<Worker &>(*program);
  // An odd stride spreads the frames over the cache's sets.
  const size_t lines = (bytes + sizeof(Line) - 1) / sizeof(Line) | 1;
  return atLeast(worker.frames, lines * worker.coroutines.size()) + lines * thread;
}

} // namespace kiln::runtime
