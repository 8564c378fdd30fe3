#include "runtime/device/cuda/Driver.h"

#include "runtime/interface/Failure.h"
#include "support/ForkGuard.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <array>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

namespace kiln::runtime::cuda {
namespace {

constexpr const char *kLibrary = "libcuda.so.1";
constexpr int kOldestCuda = 12000;
constexpr const char *kForkAdvice = "a process that is forked after CUDA has started cannot use "
                                    "it; start the process with spawn or exec instead";

/// Set in a child of the process that started the driver.
std::atomic<bool> forked = false;

llvm::Error openCalls(Calls &calls) {
  void *library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return systemFailure(llvm::Twine("cannot load the NVIDIA driver: ") + dlerror());
  const char *missing = nullptr;
  auto resolve = [&]<typename Function>(Function &member, const char *symbol) {
    member = reinterpret_cast<Function>(dlsym(library, symbol));
    missing = member ? missing : symbol;
  };
#define KILN_CUDA_CALL(member, symbol, parameters) resolve(calls.member, #symbol);
#include "runtime/device/cuda/DriverCalls.def"
  calls.streamGetContexts =
      reinterpret_cast<decltype(calls.streamGetContexts)>(dlsym(library, "cuStreamGetCtx_v2"));

  constexpr const char *kNeeded = "Kiln needs one for CUDA 12.0 or later (525 or later)";
  if (int version = 0; calls.driverGetVersion && calls.driverGetVersion(&version) == kSuccess &&
                       version < kOldestCuda)
    return systemFailure("the NVIDIA driver is for CUDA " + formatCudaVersion(version) + "; " +
                         kNeeded);
  if (missing)
    return systemFailure(llvm::Twine("the NVIDIA driver has no ") + missing + "; " + kNeeded);
  return llvm::Error::success();
}

bool isDriverMapped() {
  auto isDriver = [](dl_phdr_info *object, size_t, void *) -> int {
    return std::strstr(object->dlpi_name, "libcuda.so") != nullptr;
  };
  return dl_iterate_phdr(isDriver, nullptr) != 0;
}

/// Such as "libcuda.so.580.65.06": the only place that has the full version.
std::string fileNameOf(const Calls &calls) {
  Dl_info info{};
  llvm::SmallString<128> path;
  if (dladdr(reinterpret_cast<void *>(calls.init), &info) == 0 ||
      llvm::sys::fs::real_path(info.dli_fname, path))
    return {};
  return llvm::sys::path::filename(path).str();
}

} // namespace

std::optional<int> gpuOfDeviceMemory(const Calls &driver, const void *pointer) {
  const Memory memory(driver, pointer);
  if (memory.type != kMemoryDevice)
    return std::nullopt;
  unsigned managed = 0;
  driver.pointerGetAttribute(&managed, kPointerIsManaged, toAddress(pointer));
  return managed == 0 ? std::optional(memory.ordinal) : std::nullopt;
}

std::string formatCudaVersion(int version) {
  return llvm::formatv("{0}.{1}", version / 1000, version % 1000 / 10);
}

llvm::Expected<const Driver &> Driver::get() {
  static std::atomic<const Driver *> started = nullptr;
  if (forked.load(std::memory_order_relaxed))
    return systemFailure(kForkAdvice);
  if (const Driver *driver = started.load(std::memory_order_acquire))
    return *driver;

  support::ForkGuard guard;
  static const std::string &failure = *new std::string([]() -> std::string {
    auto driver = std::make_unique<Driver>();
    if (llvm::Error error = driver->start())
      return llvm::toString(std::move(error));
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    started = driver.release();
    return {};
  }());
  if (const Driver *driver = started)
    return *driver;
  return systemFailure(failure);
}

const Calls *Driver::ifLoaded() {
  static std::atomic<const Calls *> loaded = nullptr;
  if (forked.load(std::memory_order_relaxed))
    return nullptr;
  if (const Calls *calls = loaded.load(std::memory_order_acquire))
    return calls;

  support::ForkGuard guard;
  if (!isDriverMapped())
    return nullptr;
  static Calls calls;
  static const bool usable = !llvm::errorToBool(openCalls(calls));
  return loaded = usable ? &calls : nullptr;
}

llvm::Error Driver::start() {
  KILN_TRY(openCalls(*this));
  KILN_TRY(check(init(0), "start the NVIDIA driver"));
  KILN_TRY(check(driverGetVersion(&cudaVersion), "read the driver's version"));
  version = llvm::formatv("{0} {1}", cudaVersion, fileNameOf(*this));

  int count = 0;
  KILN_TRY(check(deviceGetCount(&count), "count the GPUs"));
  if (count == 0)
    return systemFailure("the NVIDIA driver sees no GPU");
  for (int index = 0; index < count; ++index) {
    Gpu &gpu = gpus.emplace_back();
    int major = 0;
    int minor = 0;
    std::array<char, 256> name{};
    const char *doing = "describe a GPU";
    KILN_TRY(check(deviceGet(&gpu.handle, index), doing));
    KILN_TRY(check(deviceGetAttribute(&major, kCapabilityMajor, gpu.handle), doing));
    KILN_TRY(check(deviceGetAttribute(&minor, kCapabilityMinor, gpu.handle), doing));
    KILN_TRY(check(deviceGetAttribute(&gpu.smCount, kSmCount, gpu.handle), doing));
    KILN_TRY(check(deviceGetAttribute(&gpu.sharedBytes, kMostSharedBytes, gpu.handle), doing));
    KILN_TRY(check(deviceGetName(name.data(), name.size() - 1, gpu.handle), doing));
    gpu.capability = 10 * major + minor;
    gpu.name = name.data();
  }
  return llvm::Error::success();
}

llvm::Error Driver::describe(Result result, const char *doing) const {
  const char *name = nullptr;
  const char *text = nullptr;
  getErrorName(result, &name);
  getErrorString(result, &text);
  std::string message = llvm::formatv("cannot {0}: {1} ({2}, {3})", doing,
                                      text ? text : "unknown error", name ? name : "error", result);
  if (result == kErrorNotInitialized)
    message += std::string("; ") + kForkAdvice;
  return systemFailure(message);
}

llvm::Expected<const Gpu &> Driver::gpu(int index) const {
  if (index < 0 || index >= gpuCount())
    return refuse(
        llvm::formatv("there is no cuda:{0}; the last GPU is cuda:{1}", index, gpuCount() - 1));
  return gpus[index];
}

llvm::Expected<Context> Driver::primaryContext(int index) const {
  llvm::Expected<const Gpu &> device = gpu(index);
  if (!device)
    return device.takeError();
  Context context = device->primary;
  if (!context) {
    KILN_TRY(check(primaryContextRetain(&context, device->handle), "make a CUDA context"));
    device->primary = context;
  }
  return context;
}

llvm::Expected<Context> Driver::currentContext() const {
  Context context = nullptr;
  KILN_TRY(check(contextGetCurrent(&context), "read the current CUDA context"));
  return context;
}

std::optional<int> Driver::currentGpu() const {
  int handle = 0;
  if (contextGetDevice(&handle) != kSuccess)
    return std::nullopt;
  return llvm::find_if(gpus, [&](const Gpu &gpu) { return gpu.handle == handle; }) - gpus.begin();
}

llvm::Expected<Context> Driver::contextOf(Handle stream) const {
  Context context = nullptr;
  Result result = streamGetContext(stream, &context);
  // Some drivers will not give a green context so. Its primary one has the same GPU and memory.
  if (Handle green = nullptr; result == kErrorNotSupported && streamGetContexts)
    result = streamGetContexts(stream, &context, &green);
  KILN_TRY(check(result, "find the context of the stream"));
  return context;
}

llvm::Error ContextScope::enter(Context context) {
  if (context != KILN_TRY(driver.currentContext())) {
    KILN_TRY(driver.check(driver.contextPush(context), "enter a CUDA context"));
    pushed = context;
  }
  return llvm::Error::success();
}

llvm::Error ContextScope::enterPrimary(int index) {
  return enter(KILN_TRY(driver.primaryContext(index)));
}

llvm::Error ContextScope::enterGpu(int index) {
  const bool isThere = KILN_TRY(driver.currentContext()) && driver.currentGpu() == index;
  return isThere ? llvm::Error::success() : enterPrimary(index);
}

} // namespace kiln::runtime::cuda
