#include "runtime/device/cuda/Code.h"

#include "runtime/Failure.h"
#include "runtime/ForkGuard.h"
#include "support/Arguments.h"

#include <mutex>
#include <vector>

namespace kiln::runtime::cuda {
namespace {

struct Retired {
  std::mutex mutex;
  std::vector<Handle> libraries;
};

Retired &retired() {
  static auto &instance = *new Retired;
  return instance;
}

} // namespace

bool isCapturing(const Driver &driver, Handle stream) {
  Enum status = kNotCapturing;
  return driver.streamIsCapturing(stream, &status) != kSuccess || status != kNotCapturing;
}

llvm::Expected<std::unique_ptr<Code>> Code::load(const Driver &driver, const std::string &cubin,
                                                 const std::string &entry,
                                                 const support::LaunchShape &shape) {
  RelaxedCapture relaxed(driver);
  Handle library = nullptr;
  KILN_TRY(driver.check(
      driver.libraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "load the kernel"));
  std::unique_ptr<Code> code(new Code(driver, library, shape));
  KILN_TRY(driver.check(driver.libraryGetKernel(&code->kernel, library, entry.c_str()),
                        "find the kernel in its cubin"));
  return code;
}

Code::~Code() {
  if (wasCaptured())
    return;
  ForkGuard guard;
  std::lock_guard lock(retired().mutex);
  retired().libraries.push_back(library);
}

void Code::unloadRetired() {
  ForkGuard guard;
  std::vector<Handle> libraries;
  {
    std::lock_guard lock(retired().mutex);
    libraries.swap(retired().libraries);
  }
  if (libraries.empty())
    return;
  llvm::Expected<const Driver &> driver = Driver::get();
  if (!driver) // This is a forked child, and the code is its parent's.
    return llvm::consumeError(driver.takeError());
  RelaxedCapture relaxed(*driver);
  for (Handle library : libraries)
    driver->libraryUnload(library);
}

llvm::Error Code::loadIntoContext() const {
  RelaxedCapture relaxed(driver);
  Handle function = nullptr;
  return driver.check(driver.kernelGetFunction(&function, kernel), "load the kernel");
}

llvm::Error Code::launch(const std::array<int64_t, 3> &grid, void **parameters,
                         Handle stream) const {
  if (!wasCaptured() && isCapturing(driver, stream))
    captured = true;
  const auto [x, y, z] = shape.blocksFor(grid);
  // The driver takes a context-free kernel in place of a function, and finds the right one.
  return driver.check(
      driver.launchKernel(kernel, x, y, z, shape.threads, 1, 1, 0, stream, parameters, nullptr),
      "launch the kernel");
}

} // namespace kiln::runtime::cuda
