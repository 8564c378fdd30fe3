// Working without the GIL, while staying open to signals and to the interpreter's exit.
#pragma once

#include <kiln/kiln.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// From now on, any other thread that enters or leaves the runtime sleeps for good. kiln/_exit.py
/// says why.
void holdOtherThreads();
/// How many have gone to sleep.
int heldThreads();
/// For the way in.
void holdIfExiting();

/// Releases the GIL, and has a run on the CPU stop when a signal's handler raises an exception.
class WithoutGil {
public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil &) = delete;
  WithoutGil &operator=(const WithoutGil &) = delete;

private:
  kiln_stop_check outerCheck;
  PyThreadState *state;
};

/// Other threads run while this one compiles, or runs a kernel on the CPU.
template <typename Work>
auto withoutGil(Work work) {
  try {
    const WithoutGil released;
    return work();
  } catch (const Error &error) {
    if (error.status() == Status::Stopped)
      throw nb::python_error(); // The handler's exception.
    throw;
  }
}

} // namespace kiln::python
