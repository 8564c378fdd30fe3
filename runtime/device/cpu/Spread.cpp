#include "runtime/device/cpu/Spread.h"

#include "runtime/device/cpu/Worker.h"
#include "runtime/interface/StopCheck.h"
#include "support/FloatMode.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Threading.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <memory>
#include <mutex>
#include <pthread.h>

namespace kiln::runtime::cpu {
namespace {

/// Several times what it costs to start a thread.
constexpr int64_t kNanosecondsPerHelper = 200'000;
/// The work that a thread takes at once: enough to hide the taking, and little to wait for.
constexpr int64_t kNanosecondsPerBatch = 20'000;

/// The programs that nobody has taken yet.
class Queue {
public:
  Queue(const Job &job, int64_t nanosecondsEach) : job(job), nanosecondsEach(nanosecondsEach) {}

  /// Runs a batch on this thread, if there is one left.
  bool runBatch(Worker &worker) {
    using Clock = std::chrono::steady_clock;
    const int64_t each = nanosecondsEach;
    const int64_t size = each ? kNanosecondsPerBatch / each + 1 : 1;
    const int64_t first = next.fetch_add(size), end = std::min(first + size, job.programs());
    if (first >= end)
      return false;
    const Clock::time_point start = Clock::now();
    if (llvm::Error error = worker.run(job, first, end)) {
      fail(first, std::move(error));
      return false;
    }
    nanosecondsEach = std::chrono::nanoseconds(Clock::now() - start).count() / (end - first) + 1;
    return true;
  }

  /// How many more threads the remaining programs would keep busy.
  int64_t helpersWanted() const {
    const int64_t left = job.programs() - next;
    const double work = static_cast<double>(left) * static_cast<double>(nanosecondsEach);
    return static_cast<int64_t>(
        std::min(static_cast<double>(left - 1), work / kNanosecondsPerHelper));
  }

  int64_t measured() const { return nanosecondsEach; }

  /// For when all threads have finished.
  llvm::Error takeFailure() { return failure ? std::move(*failure) : llvm::Error::success(); }

private:
  /// Every earlier batch has been taken and will be run, so timing does not choose the failure.
  void fail(int64_t batch, llvm::Error error) {
    next = job.programs();
    const std::scoped_lock lock(failureMutex);
    if (failure && failedBatch < batch)
      return llvm::consumeError(std::move(error));
    llvm::consumeError(takeFailure());
    failure.emplace(std::move(error));
    failedBatch = batch;
  }

  const Job &job;
  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> nanosecondsEach; ///< 0 until it is known.
  std::mutex failureMutex;
  std::optional<llvm::Error> failure;
  int64_t failedBatch = 0;
};

void *help(void *queue) {
  const support::DefaultFloatMode mode;
  Worker worker;
  while (static_cast<Queue *>(queue)->runBatch(worker)) {
  }
  return nullptr;
}

/// Only the caller can raise the flag, and the helper's program may never end without it.
void join(pthread_t helper, StopFlag &stop) {
  timespec deadline{};
  do {
    stop.poll();
    const std::chrono::nanoseconds due =
        std::chrono::system_clock::now().time_since_epoch() + StopFlag::kInterval;
    deadline = {due.count() / std::nano::den, due.count() % std::nano::den};
  } while (pthread_timedjoin_np(helper, nullptr, &deadline) == ETIMEDOUT);
}

} // namespace

llvm::Error spread(const Job &job, std::atomic<int64_t> &programNanoseconds) {
  const support::DefaultFloatMode mode;
  // The thread's worker is taken for the launch, since a stop check may launch too.
  static thread_local std::unique_ptr<Worker> idle;
  std::unique_ptr<Worker> worker = idle ? std::move(idle) : std::make_unique<Worker>();
  const llvm::scope_exit putBack([&] { idle = std::move(worker); });

  Queue queue(job, programNanoseconds);
  std::vector<pthread_t> helpers;
  int64_t mostHelpers = -1; // Asked of the system only when one is wanted.
  do {
    const int64_t wanted = queue.helpersWanted();
    if (wanted > 0 && mostHelpers < 0)
      mostHelpers = llvm::hardware_concurrency().compute_thread_count() - 1;
    while (std::ssize(helpers) < std::min(wanted, mostHelpers)) {
      // Unlike `std::thread`, this lets the launch go on where the system refuses a thread.
      if (pthread_t helper; pthread_create(&helper, nullptr, help, &queue) == 0)
        helpers.push_back(helper);
      else
        mostHelpers = 0;
    }
  } while (queue.runBatch(*worker));
  for (pthread_t helper : helpers)
    join(helper, job.stop);
  programNanoseconds = queue.measured();
  llvm::Error failure = queue.takeFailure();
  if (!job.stop.isRaised())
    return failure;
  // The caller must hear of its stop, even if the last program ended before it noticed.
  llvm::consumeError(std::move(failure));
  return stopped();
}

} // namespace kiln::runtime::cpu
