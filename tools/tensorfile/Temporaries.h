// Removes temporary files when a signal or `exit` ends the process.
//
// LLVM's `RemoveFileOnSignal` will not do. It knows only some signals, and it takes over those that
// are ignored, so that a hang-up under `nohup` loses the file.
#pragma once

#include <string>

namespace kiln::tensorfile {

/// Holds for the rest of the process, so the name must be one that nothing else will take. A signal
/// that is ignored, or that has a handler, stays as it is.
void removeAtEnd(std::string path);

/// For a signal handler that ends the process.
void removeTemporaries();
/// Removes them, and lets `signal` end the process as it does by default.
[[noreturn]] void endBySignal(int signal);

} // namespace kiln::tensorfile
