// Tells all the threads of a launch that its caller wants it to end.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

namespace kiln::runtime::cpu {

/// The thread that makes it is the caller's, and the only one to ask the caller's stop check.
class StopFlag {
public:
  /// Between two questions. The check may be slow: Python's waits for the GIL.
  static constexpr std::chrono::milliseconds kInterval{100};

  /// From any thread. It costs a reading of the clock, and a question when one is due.
  bool poll();
  bool isRaised() const { return raised.load(std::memory_order_relaxed); }

private:
  using Clock = std::chrono::steady_clock;

  std::thread::id caller = std::this_thread::get_id();
  std::optional<Clock::time_point> due; ///< Counted from the first poll.
  std::atomic<bool> raised = false;
};

} // namespace kiln::runtime::cpu
