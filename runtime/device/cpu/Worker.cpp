#include "runtime/device/cpu/Worker.h"

#include "runtime/interface/StopCheck.h"
#include "support/CompilerBug.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <algorithm>

namespace kiln::runtime::cpu {
namespace {

using support::kWarpSize;
using support::host::Kernel;
using support::host::Pause;

/// A poll comes after this many threads or trips of a loop: enough to hide a reading of the clock.
constexpr int32_t kStepsPerPoll = 2048;

template <typename T>
T *atLeast(std::vector<T> &buffer, size_t size) {
  if (buffer.size() < size)
    buffer.resize(size);
  return buffer.data();
}

std::string describe(const Pause &pause) {
  switch (pause.kind) {
  case Pause::Kind::Shuffle:
    return std::string("at the shuffle at ") + pause.position;
  case Pause::Kind::Barrier:
  case Pause::Kind::ClusterBarrier:
    return std::string("at the barrier at ") + pause.position;
  case Pause::Kind::Unit:
    return std::string("at the product or copy at ") + pause.position;
  case Pause::Kind::End:
    return "at the end";
  }
  llvm_unreachable("unknown pause");
}

} // namespace

llvm::Error Worker::run(const Job &job, int64_t first, int64_t end) {
  prepare(job);
  if (setjmp(onStop))
    return fault ? reportFault(job) : stopped();
  return runPrograms(job, first, end);
}

void Worker::poll(support::host::Block *block) {
  block->untilPoll = kStepsPerPoll;
  Worker &worker = *static_cast<Block *>(block)->worker;
  if (worker.stop->poll())
    std::longjmp(worker.onStop, 1);
}

void Worker::abandon(support::host::Block *block, const UnitFault &fault) {
  Worker &worker = *static_cast<Block *>(block)->worker;
  worker.fault = fault;
  std::longjmp(worker.onStop, 1);
}

llvm::Error Worker::runPrograms(const Job &job, int64_t first, int64_t end) {
  const Kernel &kernel = job.kernel;
  const support::Grid grid = kernel.launch.blocksFor(job.grid);
  for (program = first; program < end; ++program) {
    beginProgram(grid, program);
    ThreadOrder order(job.seed, program);
    if (!kernel.resume)
      runApart(kernel, order);
    else if (!runTogether(kernel, order))
      return reportDeadlock(job);
  }
  return llvm::Error::success();
}

/// Also forgets what a program that failed has left.
void Worker::prepare(const Job &job) {
  const support::LaunchShape &shape = job.kernel.launch;
  blocks.resize(shape.cluster);
  warps.resize(size_t{shape.cluster} * shape.warps());
  runnable.clear();
  divergence.reset();
  fault.reset();
  stop = &job.stop;
  clusterBarrier.expected = warps.size();
  clusterBarrier.waiting.clear();

  const size_t shuffleSize = size_t{job.kernel.shuffleWords} * kWarpSize;
  uint32_t *words = atLeast(shuffled, 2 * shuffleSize * warps.size());
  Warp *warp = warps.data();
  for (auto [rank, block] : llvm::enumerate(blocks)) {
    block.arguments = job.arguments;
    block.shared =
        atLeast(block.sharedMemory, shape.sharedBytes / sizeof(Block::Line) + 1)->bytes.data();
    block.slotThreads = shape.threads / shape.slots;
    block.slots = shape.slots;
    block.rank = rank;
    block.ranks = shape.cluster;
    block.sharedBytes = shape.sharedBytes;
    for (Block &peer : blocks)
      peer.peers[rank] = block.shared;
    block.threads = shape.threads;
    block.barrier.expected = shape.warps();
    block.barrier.waiting.clear();
    block.atGates.clear();
    block.worker = this;
    block.checker = checker;
    for (uint32_t thread = 0; thread < shape.threads; thread += kWarpSize, ++warp) {
      warp->block = &block;
      warp->firstThread = thread;
      warp->chains.clear();
      warp->outgoing = words;
      warp->incoming = words + shuffleSize;
      words += 2 * shuffleSize;
    }
  }
}

/// The kernel sees the blocks that a GPU would give it.
void Worker::beginProgram(const support::Grid &grid, int64_t number) {
  for (Block &block : blocks) {
    std::ranges::copy(pointOf(grid, number * std::ssize(blocks) + block.rank), block.id.begin());
    ++block.barrier.phase;
    block.untilPoll -= static_cast<int32_t>(block.threads);
    if (block.untilPoll < 0)
      poll(&block);
  }
}

void Worker::makeAllRunnable() {
  for (Warp &warp : llvm::reverse(warps))
    runnable.push_back(&warp);
}

Warp &Worker::takeRunnable(ThreadOrder &order) {
  Warp *warp = std::exchange(runnable.rbegin()[order.pick(runnable.size())], runnable.back());
  runnable.pop_back();
  return *warp;
}

void Worker::runApart(const Kernel &kernel, ThreadOrder &order) {
  const auto runThread = kernel.start;
  // Such threads may be a few dozen instructions long, and scheduling them would show.
  if (order.isPlain()) {
    for (Block &block : blocks)
      for (uint32_t thread = 0, end = block.threads; thread < end; ++thread)
        runThread(&block, thread);
    return;
  }
  makeAllRunnable();
  while (!runnable.empty()) {
    const Warp &warp = takeRunnable(order);
    Block *block = warp.block;
    const uint32_t first = warp.firstThread ^ order.laneFlip();
    for (uint32_t i = 0; i < kWarpSize; ++i)
      runThread(block, first ^ i);
  }
}

bool Worker::runTogether(const Kernel &kernel, ThreadOrder &order) {
  for (Block &block : blocks)
    block.copies.reset(kernel.launch.warps());
  for (Warp &warp : warps)
    for (uint32_t lane = 0; lane < kWarpSize; ++lane)
      warp.coroutines[lane] = kernel.start(warp.block, warp.firstThread + lane);

  makeAllRunnable();
  size_t ended = 0;
  while (!runnable.empty()) {
    Warp &warp = takeRunnable(order);
    if (!takeTurn(kernel, warp, order.turn()))
      return false;
    switch (kernel.pauses[warp.pause].kind) {
    case Pause::Kind::Shuffle:
      runnable.push_back(&warp);
      break;
    case Pause::Kind::Barrier:
      arrive(warp, warp.block->barrier);
      break;
    case Pause::Kind::ClusterBarrier:
      arrive(warp, clusterBarrier);
      break;
    case Pause::Kind::Unit:
      useUnit(*kernel.pauses[warp.pause].unit, warp);
      break;
    case Pause::Kind::End:
      ++ended;
      break;
    }
  }
  if (ended != warps.size())
    return false;
  expectUnitsDone(kernel);
  return true;
}

void Worker::useUnit(const Unit &unit, Warp &warp) {
  const UnitCall call{unit, *warp.block, warp.firstThread, warp.incoming};
  CopyUnit &copies = warp.block->copies;
  switch (unit.details.kind) {
  case Unit::Kind::ReadCells:
    readCells(call);
    break;
  case Unit::Kind::WarpMma:
    multiplyInWarp(call);
    break;
  case Unit::Kind::GroupMma:
    warp.chains.start(call);
    break;
  case Unit::Kind::GroupWait:
    warp.chains.await(call);
    break;
  case Unit::Kind::GateInit:
    copies.initGates(call);
    break;
  case Unit::Kind::GateArrive:
    copies.arrive(call);
    break;
  case Unit::Kind::GateFollow:
    copies.follow(call);
    break;
  case Unit::Kind::GateWait:
    if (copies.tryToPass(call))
      break;
    warp.unit = &unit;
    return warp.block->atGates.push_back(&warp);
  case Unit::Kind::ReadChunk:
    copies.readChunks(call);
    break;
  case Unit::Kind::ReadBox:
    copies.readBox(call);
    break;
  case Unit::Kind::WriteBox:
    copies.writeBox(call);
    break;
  case Unit::Kind::Drain:
    copies.drain(call);
    break;
  }
  wakeAtGates(*warp.block);
  runnable.push_back(&warp);
}

void Worker::wakeAtGates(Block &block) {
  std::erase_if(block.atGates, [&](Warp *warp) {
    const bool passes =
        block.copies.tryToPass({*warp->unit, block, warp->firstThread, warp->incoming});
    if (passes)
      runnable.push_back(warp);
    return passes;
  });
}

void Worker::expectUnitsDone(const Kernel &kernel) {
  for (const Warp &warp : warps)
    if (!warp.chains.areDone() || (warp.firstThread == 0 && !warp.block->copies.isDone()))
      abandon(warp.block, {kernel.position, warp.firstThread / kWarpSize,
                           "ends while a product or a copy is on its way"});
}

bool Worker::takeTurn(const Kernel &kernel, Warp &warp, ThreadOrder::Turn turn) {
  const auto resume = kernel.resume;
  Block &block = *warp.block;
  do {
    block.outgoing = warp.outgoing;
    block.incoming = warp.incoming;
    resume(warp.coroutines[turn.laneFlip]);
    const uint32_t pause = warp.pause = block.pause;
    for (uint32_t i = 1; i < kWarpSize; ++i) {
      resume(warp.coroutines[i ^ turn.laneFlip]);
      if (block.pause != pause) {
        divergence = {&warp, turn.laneFlip, i ^ turn.laneFlip};
        return false;
      }
    }
    std::swap(warp.outgoing, warp.incoming);
  } while (kernel.pauses[warp.pause].kind == Pause::Kind::Shuffle && --turn.shuffles > 0);
  return true;
}

/// All threads take every branch, so warps that wait at different places never meet.
void Worker::arrive(Warp &warp, Barrier &barrier) {
  barrier.waiting.push_back(&warp);
  if (barrier.waiting.size() < barrier.expected ||
      llvm::any_of(barrier.waiting, [&](const Warp *other) { return other->pause != warp.pause; }))
    return;
  runnable.insert(runnable.end(), barrier.waiting.rbegin(), barrier.waiting.rend());
  barrier.waiting.clear();
  ++barrier.phase;
}

void *Worker::allocateFrame(support::host::Block *block, uint32_t thread, uint64_t bytes) {
  auto &owner = static_cast<Block &>(*block);
  // An odd stride spreads the frames over the cache's sets.
  const size_t lines = (bytes + sizeof(Block::Line) - 1) / sizeof(Block::Line) | 1;
  return atLeast(owner.frames, lines * owner.threads) + lines * thread;
}

llvm::Error Worker::reportFault(const Job &job) const {
  return llvm::make_error<support::CompilerBug>(
      llvm::formatv("{0}: warp {1} of {2} {3}", fault->position, fault->warp,
                    job.describeProgram(program), fault->what));
}

llvm::Error Worker::reportDeadlock(const Job &job) const {
  // Each thread loads its own copy of a scalar, so another program's store can split them.
  const char *doubt = checker ? "" : " (unless programs race, which a checked run would show)";
  return llvm::make_error<support::CompilerBug>(llvm::formatv(
      "{0}: {1} deadlocks, with {2}{3}", job.kernel.position, job.describeProgram(program),
      divergence ? describeDivergence(job) : describeWaits(job), doubt));
}

std::string Worker::describeDivergence(const Job &job) const {
  const auto [warp, firstLane, otherLane] = *divergence;
  return llvm::formatv("thread {0}{1} {2}, and thread {3} of the same warp {4}",
                       warp->firstThread + firstLane, job.describeBlock(warp->block->rank),
                       describe(job.kernel.pauses[warp->pause]), warp->firstThread + otherLane,
                       describe(job.kernel.pauses[warp->block->pause]));
}

std::string Worker::describeWaits(const Job &job) const {
  llvm::MapVector<std::pair<uint32_t, uint32_t>, std::vector<std::string>> byBlockAndPause;
  for (const Warp &warp : warps)
    byBlockAndPause[{warp.block->rank, warp.pause}].push_back(
        std::to_string(warp.firstThread / kWarpSize));
  std::vector<std::string> groups;
  for (const auto &[place, numbers] : byBlockAndPause)
    groups.push_back(llvm::formatv("{0} {1}{2} {3}", numbers.size() == 1 ? "warp" : "warps",
                                   llvm::join(numbers, ", "), job.describeBlock(place.first),
                                   describe(job.kernel.pauses[place.second])));
  return llvm::join(groups, "; ");
}

} // namespace kiln::runtime::cpu
