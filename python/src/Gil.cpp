#include "Gil.h"

#include <atomic>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace kiln::python {
namespace {

std::atomic<std::thread::id> exitingThread;
std::atomic<int> held = 0;

bool mustHold() {
  const std::thread::id exiting = exitingThread;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

int32_t shouldStop() {
  if (mustHold())
    return 1;
  // Only the main thread runs the handlers of signals, so no other need wait for the GIL.
  if (syscall(SYS_gettid) != getpid()) // glibc has gettid only from 2.30.
    return 0;
  const nb::gil_scoped_acquire acquired;
  return PyErr_CheckSignals();
}

} // namespace

void holdOtherThreads() { exitingThread = std::this_thread::get_id(); }

int heldThreads() { return held; }

void holdIfExiting() {
  if (mustHold())
    withoutGil([] {});
}

WithoutGil::WithoutGil()
    : outerCheck(kiln_set_stop_check(shouldStop)), state(PyEval_SaveThread()) {}

WithoutGil::~WithoutGil() {
  if (mustHold()) {
    ++held;
    while (true)
      pause();
  }
  PyEval_RestoreThread(state);
  kiln_set_stop_check(outerCheck);
}

} // namespace kiln::python
