#include "tools/tensorfile/Process.h"

#include "tools/tensorfile/Inputs.h"
#include "tools/tensorfile/Temporaries.h"

#include "llvm/Support/raw_ostream.h"

#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <string_view>
#include <unistd.h>

namespace kiln::tensorfile {
namespace {

const char *programName = "";

/// Each is opened the wrong way round, so that to use it still fails.
void occupyClosedDescriptors() {
  for (int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (::fcntl(descriptor, F_GETFD) < 0)
      ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void printInHandler(std::initializer_list<std::string_view> parts) {
  for (std::string_view part : parts)
    if (::write(STDERR_FILENO, part.data(), part.size()) < 0)
      return;
}

void onBusError(int signal, siginfo_t *info, void *) {
  if (info->si_code != BUS_ADRERR)
    endBySignal(signal);
  // Each thread that reads the file comes here, and the first speaks for all.
  static std::atomic_flag isReported;
  while (isReported.test_and_set())
    ::pause();
  removeTemporaries();
  if (const std::string *path = findChangedInput())
    printInHandler({programName, ": error: ", *path, ": ", kChanged, "\n"});
  else
    printInHandler({programName, ": error: an input file can no longer be read\n"});
  ::_exit(1);
}

} // namespace

void prepareProcess(const char *program) {
  programName = program;
  occupyClosedDescriptors();
  std::signal(SIGXFSZ, SIG_IGN);

  watchInputs();
  struct sigaction action = {};
  action.sa_sigaction = onBusError;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  ::sigaction(SIGBUS, &action, nullptr);
}

std::error_code finishPrinting() {
  llvm::outs().flush();
  const std::error_code code = llvm::outs().error();
  // LLVM ends the process if a stream still has an error at exit.
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return code;
}

} // namespace kiln::tensorfile
