#include "runtime/device/cuda/Assemble.h"

#include "runtime/device/cuda/FitRegisters.h"
#include "runtime/interface/Failure.h"
#include "support/Arguments.h"
#include "support/CompilerBug.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace kiln::runtime::cuda {
namespace {

constexpr size_t kLogSize = 16384;

/// The number that stands before `words` in an assembler's log.
std::optional<unsigned> numberBefore(llvm::StringRef log, llvm::StringRef words) {
  size_t end = log.find(words);
  if (end == llvm::StringRef::npos)
    return std::nullopt;
  llvm::StringRef before = log.take_front(end);
  unsigned number = 0;
  if (before.substr(before.find_last_not_of("0123456789") + 1).getAsInteger(10, number))
    return std::nullopt;
  return number;
}

Cubin makeCubin(llvm::StringRef bytes, const char *assembler, llvm::StringRef log) {
  std::optional<unsigned> spills = numberBefore(log, " bytes spill stores");
  std::optional<unsigned> stack = numberBefore(log, " bytes stack frame");
  if (!spills) { // When the driver's own cache hits, only its linker speaks.
    stack = numberBefore(log, " stack");
    spills = stack == 0U ? stack : std::nullopt;
  }
  return {bytes.str(), assembler, numberBefore(log, " registers"), spills, stack};
}

/// A file with no name in any folder, so that a signal leaves nothing behind.
class MemoryFile {
public:
  MemoryFile() {
    // Where the host has closed a standard descriptor, this must not take its place.
    const int lowest = memfd_create("kiln", MFD_CLOEXEC);
    descriptor = fcntl(lowest, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(lowest);
  }
  MemoryFile(const MemoryFile &) = delete;
  MemoryFile &operator=(const MemoryFile &) = delete;
  ~MemoryFile() { close(descriptor); }

  /// It holds in a child too, until that runs another program.
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor); }

  bool write(llvm::StringRef bytes) const {
    return ::write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes);
  }
  std::string read() const {
    auto buffer = llvm::MemoryBuffer::getOpenFile(descriptor, "", /*FileSize=*/-1);
    return buffer ? (*buffer)->getBuffer().str() : std::string();
  }

private:
  int descriptor;
};

std::optional<std::string> findPtxas() {
  if (auto found = llvm::sys::findProgramByName("ptxas"))
    return *found;
  const char *home = std::getenv("CUDA_HOME");
  std::string folder = std::string(home ? home : "/usr/local/cuda") + "/bin";
  if (auto found = llvm::sys::findProgramByName("ptxas", {folder}))
    return *found;
  return std::nullopt;
}

llvm::Expected<Cubin> assembleWithPtxas(const std::string &ptxas, const std::string &ptx,
                                        support::InstructionSet isa) {
  const MemoryFile input, output, errors;
  if (!input.write(ptx))
    return systemFailure("cannot write the PTX to a temporary file for ptxas");

  std::string architecture = "-arch=" + isa.name();
  std::string why;
  int status = llvm::sys::ExecuteAndWait(
      ptxas, {ptxas, architecture, "-v", "-lineinfo", "/proc/self/fd/0", "-o", "/proc/self/fd/1"},
      std::nullopt, {input.path(), output.path(), errors.path()}, 0, 0, &why);
  std::string log = errors.read();
  if (status != 0)
    return systemFailure(ptxas + " failed: " + why + llvm::StringRef(log).rtrim());
  return makeCubin(output.read(), "ptxas", log);
}

llvm::Expected<Cubin> link(const Driver &driver, const std::string &ptx,
                           std::optional<support::InstructionSet> isa) {
  std::string info(kLogSize, 0);
  std::string errors(kLogSize, 0);
  auto number = [](uintptr_t value) { return reinterpret_cast<void *>(value); };
  llvm::SmallVector<Enum> options = {kJitInfoLog,      kJitInfoLogSize, kJitErrorLog,
                                     kJitErrorLogSize, kJitVerbose,     kJitLineInfo};
  llvm::SmallVector<void *> values = {
      info.data(), number(kLogSize - 1), errors.data(), number(kLogSize - 1), number(1), number(1)};
  if (isa) {
    options.push_back(kJitTarget);
    values.push_back(number(isa->capability + (isa->isSpecific ? kSpecificTarget : 0)));
  }

  RelaxedCapture relaxed(driver);
  Handle state = nullptr;
  KILN_TRY(driver.check(driver.linkCreate(options.size(), options.data(), values.data(), &state),
                        "start the driver's compiler"));
  llvm::scope_exit destroyLink([&] { driver.linkDestroy(state); });
  void *image = nullptr;
  size_t size = 0;
  Result result = driver.linkAddData(state, kInputPtx, const_cast<char *>(ptx.c_str()),
                                     ptx.size() + 1, "kiln", 0, nullptr, nullptr);
  if (result == kSuccess)
    result = driver.linkComplete(state, &image, &size);

  llvm::StringRef log = llvm::StringRef(errors.c_str()).rtrim();
  if (result == kErrorInvalidPtx)
    return llvm::make_error<support::CompilerBug>("the driver refused the PTX: " + log);
  if (llvm::Error error = driver.check(result, "assemble the PTX"))
    return systemFailure(llvm::toString(std::move(error)) + (log.empty() ? "" : "\n") + log);
  return makeCubin({static_cast<const char *>(image), size}, "driver", info.c_str());
}

llvm::Expected<Cubin> assembleOnFirstGpu(const std::string &ptx, support::InstructionSet isa) {
  llvm::Expected<const Driver &> driver = Driver::get();
  if (!driver)
    return driver.takeError();
  // Such a driver would refuse the PTX, as it does when Kiln has a bug.
  if (isa.capability == 101 && driver->cudaVersion >= 13000)
    return systemFailure("a driver for CUDA 13 knows sm_101 only as sm_110");
  ContextScope scope(*driver);
  KILN_TRY(scope.enterGpu(0));
  return assembleWithDriver(*driver, ptx, isa);
}

} // namespace

llvm::Expected<Cubin> assembleWithDriver(const Driver &driver, const std::string &ptx,
                                         std::optional<support::InstructionSet> isa) {
  return fitRegisters(ptx, [&](const std::string &text) { return link(driver, text, isa); });
}

llvm::Expected<Cubin> assemble(const std::string &ptx, support::InstructionSet isa) {
  llvm::Expected<Cubin> cubin = assembleOnFirstGpu(ptx, isa);
  if (cubin || cubin.errorIsA<support::CompilerBug>())
    return cubin;
  std::string why = llvm::toString(cubin.takeError());
  if (std::optional<std::string> ptxas = findPtxas())
    return fitRegisters(
        ptx, [&](const std::string &text) { return assembleWithPtxas(*ptxas, text, isa); });
  return systemFailure("a cubin needs ptxas or the driver, but ptxas is not on PATH, and " + why);
}

} // namespace kiln::runtime::cuda
