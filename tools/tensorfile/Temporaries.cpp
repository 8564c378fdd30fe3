#include "tools/tensorfile/Temporaries.h"

#include "llvm/ADT/STLExtras.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <unistd.h>

namespace kiln::tensorfile {
namespace {

/// By default, every other signal ends the process.
constexpr int kHarmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};

/// Never changed or freed, since a handler on any thread may be reading it.
struct Temporary {
  std::string path;
  const Temporary *next;
};

std::atomic<const Temporary *> latest = nullptr;

// A signal mask will not do, since any thread may take the signal.
constexpr int kNotDelaying = -1, kNoneYet = 0;
std::atomic<int> delayed = kNotDelaying;

void onFatalSignal(int signal) {
  if (int expected = kNoneYet; !delayed.compare_exchange_strong(expected, signal))
    endBySignal(signal);
}

void catchFatalSignals() {
  for (int signal = 1; signal <= SIGRTMAX; ++signal) {
    struct sigaction action = {};
    if (!llvm::is_contained(kHarmless, signal) && ::sigaction(signal, nullptr, &action) == 0 &&
        action.sa_handler == SIG_DFL) {
      action.sa_handler = onFatalSignal;
      action.sa_flags = SA_NODEFER;
      ::sigaction(signal, &action, nullptr);
    }
  }
}

} // namespace

void removeAtEnd(std::string path) {
  if (!latest) {
    catchFatalSignals();
    std::atexit(removeTemporaries);
  }
  latest = new Temporary{std::move(path), latest};
}

void removeTemporaries() {
  for (const Temporary *temporary = latest; temporary; temporary = temporary->next)
    if (::unlink(temporary->path.c_str()) != 0)
      ::rmdir(temporary->path.c_str());
}

SignalDelay::SignalDelay() { delayed = kNoneYet; }

SignalDelay::~SignalDelay() {
  if (const int signal = delayed.exchange(kNotDelaying); signal != kNoneYet)
    endBySignal(signal);
}

void endBySignal(int signal) {
  removeTemporaries();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(128 + signal); // A container's first process survives its own signals.
}

} // namespace kiln::tensorfile
