// Removes temporary files when a signal or `exit` ends the process.
//
// LLVM's `RemoveFileOnSignal` will not do. It knows only some signals, and it takes over those that
// are ignored, so that a hang-up under `nohup` loses the file.
#pragma once

#include <string>

namespace kiln::tensorfile {

/// Holds for the rest of the process, so the name must be one that nothing else will take. A signal
/// that is ignored, or that has a handler, stays as it is. The latest goes first, and a folder only
/// if it is empty.
void removeAtEnd(std::string path);

/// While one lives, a signal that would remove the temporaries waits, unless another follows it.
class SignalDelay {
public:
  SignalDelay();
  SignalDelay(const SignalDelay &) = delete;
  SignalDelay &operator=(const SignalDelay &) = delete;
  ~SignalDelay();
};

/// For a signal handler that ends the process.
void removeTemporaries();
/// Removes them, and lets `signal` end the process as it does by default.
[[noreturn]] void endBySignal(int signal);

} // namespace kiln::tensorfile
