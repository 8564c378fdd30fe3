#include "runtime/device/cpu/StopFlag.h"

#include "runtime/interface/StopCheck.h"

namespace kiln::runtime::cpu {

bool StopFlag::poll() {
  if (isRaised() || std::this_thread::get_id() != caller)
    return isRaised();
  if (due) {
    if (Clock::now() < *due)
      return false;
    raised.store(isAskedToStop(), std::memory_order_relaxed);
  }
  due = Clock::now() + kInterval;
  return isRaised();
}

} // namespace kiln::runtime::cpu
