// Runs programs, one at a time, on one thread of the host.
#pragma once

#include "runtime/device/cpu/Job.h"
#include "runtime/device/cpu/ThreadOrder.h"

#include "llvm/Support/Error.h"

#include "runtime/device/cpu/CopyUnit.h"
#include "runtime/device/cpu/MatrixUnit.h"
#include <csetjmp>
#include <vector>

namespace kiln::runtime::cpu {

class Checker;
class Worker;
struct Block;

/// A warp is runnable, blocked, or has ended. Its lanes run in turn from one pause to the next.
struct Warp {
  Block *block = nullptr;
  uint32_t firstThread = 0;
  uint32_t pause = 0; ///< Where it stands, in `Kernel::pauses`.
  uint32_t *outgoing = nullptr;
  uint32_t *incoming = nullptr;
  std::array<void *, support::kWarpSize> coroutines = {};
  Chains chains = {};
  const Unit *unit = nullptr; ///< Its wait, while it is at a gate.
};

/// What warps block on, unless it is a gate.
struct Barrier {
  uint32_t expected = 0; ///< The warps that must arrive.
  std::vector<Warp *> waiting;
  /// Counts openings and programs. Accesses in different phases are ordered.
  uint64_t phase = 0;
};

struct Block : support::host::Block {
  struct alignas(16) Line {
    std::array<std::byte, 16> bytes;
  };

  uint32_t threads = 0;
  Barrier barrier;
  Worker *worker = nullptr;
  Checker *checker = nullptr; ///< To which a checked kernel's calls go, if there is one.
  std::vector<Line> sharedMemory;
  std::vector<Line> frames;
  CopyUnit copies;
  std::vector<Warp *> atGates;
};

/// What a warp has asked of the tensor cores or the copy engines that a GPU would not do.
struct UnitFault {
  const char *position;
  unsigned warp;
  const char *what;
};

/// A program is a cluster of blocks, whose warps are all scheduled together. The worker keeps its
/// buffers from one launch to the next.
class Worker {
public:
  explicit Worker(Checker *checker = nullptr) : checker(checker) {}

  /// Runs the programs numbered from `first` to before `end`. It fails at one that deadlocks or has
  /// a `UnitFault`, which is a `CompilerBug`, and wherever it finds the job's `StopFlag` raised.
  /// While the kernel runs, no frame of this has anything to destroy.
  llvm::Error run(const Job &job, int64_t first, int64_t end);

  static void *allocateFrame(support::host::Block *block, uint32_t thread, uint64_t bytes);
  static void poll(support::host::Block *block);
  [[noreturn]] static void abandon(support::host::Block *block, const UnitFault &fault);

private:
  /// Two lanes of one warp that paused at different places. The warp stands where the first did.
  struct Divergence {
    const Warp *warp;
    uint32_t firstLane;
    uint32_t otherLane;
  };

  /// Apart from `run`, whose `setjmp` would keep its variables out of registers.
  [[gnu::noinline]] llvm::Error runPrograms(const Job &job, int64_t first, int64_t end);
  void prepare(const Job &job);
  void beginProgram(const support::Grid &grid, int64_t number);
  void makeAllRunnable();
  Warp &takeRunnable(ThreadOrder &order);

  void runApart(const support::host::Kernel &kernel, ThreadOrder &order);
  /// Returns whether every warp ended.
  bool runTogether(const support::host::Kernel &kernel, ThreadOrder &order);
  /// Returns false if the lanes diverge.
  bool takeTurn(const support::host::Kernel &kernel, Warp &warp, ThreadOrder::Turn turn);
  void arrive(Warp &warp, Barrier &barrier);
  void useUnit(const Unit &unit, Warp &warp);
  void wakeAtGates(Block &block);
  void expectUnitsDone(const support::host::Kernel &kernel);

  llvm::Error reportDeadlock(const Job &job) const;
  llvm::Error reportFault(const Job &job) const;
  std::string describeDivergence(const Job &job) const;
  std::string describeWaits(const Job &job) const;

  Checker *checker;
  std::vector<Block> blocks;
  std::vector<Warp> warps;
  Barrier clusterBarrier;
  std::vector<uint32_t> shuffled;
  std::vector<Warp *> runnable; ///< In the plain order, the last goes first.
  std::optional<Divergence> divergence;
  std::optional<UnitFault> fault;
  int64_t program = 0; ///< The one that is running.
  StopFlag *stop = nullptr;
  std::jmp_buf onStop;
};

} // namespace kiln::runtime::cpu
