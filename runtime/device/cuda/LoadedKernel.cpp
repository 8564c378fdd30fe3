#include "runtime/device/cuda/LoadedKernel.h"

#include "runtime/interface/Failure.h"
#include "support/ForkGuard.h"

#include "llvm/Support/FormatVariadic.h"

#include "runtime/device/cuda/EncodedMap.h"
#include <limits>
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

llvm::Expected<std::unique_ptr<LoadedKernel>>
LoadedKernel::load(const Driver &driver, const std::string &cubin, const std::string &entry,
                   const support::LaunchShape &shape) {
  RelaxedCapture relaxed(driver);
  Handle library = nullptr;
  KILN_TRY(driver.check(
      driver.libraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
      "load the kernel"));
  std::unique_ptr<LoadedKernel> code(new LoadedKernel(driver, library, shape));
  KILN_TRY(driver.check(driver.libraryGetKernel(&code->kernel, library, entry.c_str()),
                        "find the kernel in its cubin"));
  return code;
}

LoadedKernel::~LoadedKernel() {
  if (wasCaptured())
    return;
  support::ForkGuard guard;
  std::lock_guard lock(retired().mutex);
  retired().libraries.push_back(library);
}

void LoadedKernel::unloadRetired() {
  support::ForkGuard guard;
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

llvm::Error LoadedKernel::loadIntoContext() const {
  RelaxedCapture relaxed(driver);
  Handle function = nullptr;
  KILN_TRY(driver.check(driver.kernelGetFunction(&function, kernel), "load the kernel"));
  if (mostDynamicBytes <= support::kMaxStaticSharedBytes)
    return llvm::Error::success();
  // Set on the kernel and not on the function, it holds in every context of the GPU.
  const char *doing = "give the kernel its shared memory";
  int device = 0;
  KILN_TRY(driver.check(driver.contextGetDevice(&device), doing));
  return driver.check(driver.kernelSetAttribute(kMaxDynamicSharedBytes,
                                                static_cast<int>(mostDynamicBytes), kernel, device),
                      doing);
}

llvm::Error LoadedKernel::launch(const support::Grid &grid, const support::LaunchShape &shape,
                                 void **parameters, Handle stream) const {
  if (!wasCaptured() && isCapturing(driver, stream))
    captured = true;
  const auto [x, y, z] = shape.blocksFor(grid);
  if (shape.cluster > 1) [[unlikely]]
    return launchClusters({x, y, z}, shape, parameters, stream);
  // The driver takes a context-free kernel in place of a function, and finds the right one.
  return driver.check(driver.launchKernel(kernel, x, y, z, shape.threads / shape.slots, shape.slots,
                                          1, shape.dynamicSharedBytes(), stream, parameters,
                                          nullptr),
                      "launch the kernel");
}

llvm::Error LoadedKernel::launch(const support::Grid &grid, const support::LaunchShape &shape,
                                 llvm::SmallVectorImpl<void *> &parameters,
                                 llvm::ArrayRef<support::BoundMap> maps, Handle stream) const {
  // A `SmallVector` does not keep an alignment as large as theirs once it grows.
  std::array<EncodedMap, support::kUsualMaps> few;
  std::vector<EncodedMap> many(maps.size() > few.size() ? maps.size() : 0);
  EncodedMap *next = many.empty() ? few.data() : many.data();
  for (const support::BoundMap &map : maps) {
    KILN_TRY(next->encode(driver, map));
    parameters.push_back(next++);
  }
  return launch(grid, shape, parameters.data(), stream);
}

llvm::Error LoadedKernel::launchClusters(const support::Grid &blocks,
                                         const support::LaunchShape &shape, void **parameters,
                                         Handle stream) const {
  const auto [x, y, z] = blocks;
  if (x > std::numeric_limits<int32_t>::max())
    return refuse(llvm::formatv(
        "the grid needs {0} blocks, {1} for each program, but a GPU takes fewer than 2^31", x,
        shape.cluster));
  LaunchAttribute cluster{kClusterDimension, {shape.cluster, 1, 1}};
  const LaunchConfig config{
      {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)},
      {shape.threads, 1, 1},
      shape.dynamicSharedBytes(),
      stream,
      &cluster,
      1};
  return driver.check(driver.launchKernelEx(&config, kernel, parameters, nullptr),
                      "launch the kernel");
}

} // namespace kiln::runtime::cuda
