#include "runtime/device/Device.h"

#include "runtime/device/cuda/Driver.h"
#include "runtime/interface/Failure.h"
#include "support/Stopwatch.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/TargetParser/Host.h"

#include <cstring>

namespace kiln::runtime {
namespace {

using cuda::Driver;
using cuda::toAddress;

/// Runs `work` in the current context if that is on the GPU, and else in the primary one.
llvm::Error onGpu(kiln_device device, llvm::function_ref<llvm::Error(const Driver &)> work) {
  KILN_TRY(checkKind(device));
  llvm::Expected<const Driver &> driver = Driver::get();
  if (!driver)
    return driver.takeError();
  cuda::ContextScope scope(*driver);
  KILN_TRY(scope.enterGpu(device.index));
  return work(*driver);
}

llvm::Error awaitDefaultStream(const Driver &driver) {
  return driver.check(driver.streamSynchronize(nullptr), "finish the GPU's work");
}

/// Refuses memory that would certainly crash the process.
llvm::Error checkRange(kiln_device device, const char *doing, const void *memory, size_t size) {
  // No processor's addresses are wider.
  constexpr size_t kAddressSpace = size_t{1} << 57;
  if (!memory)
    return refuse(llvm::formatv("cannot {0} a null pointer", doing));
  if (size >= kAddressSpace)
    return refuse(llvm::formatv("cannot {0} {1}: {2} bytes are more memory than there can be",
                                doing, memory, size));
  const cuda::Calls *driver = device.kind == KILN_CPU ? Driver::ifLoaded() : nullptr;
  if (std::optional<int> gpu = driver ? cuda::gpuOfDeviceMemory(*driver, memory) : std::nullopt)
    return refuse(
        llvm::formatv("cannot {0} {1} on the CPU: it is memory of cuda:{2}", doing, memory, *gpu));
  return llvm::Error::success();
}

/// `calloc` leaves large blocks untouched, so they cost nothing until used. The block's own address
/// is kept just before the aligned one.
llvm::Expected<void *> allocateOnHost(size_t size) {
  void *block = size > SIZE_MAX - kAlignment ? nullptr : std::calloc(size + kAlignment, 1);
  if (!block)
    return systemFailure(llvm::formatv("cannot allocate {0} bytes on the CPU", size));
  auto **memory =
      reinterpret_cast<void **>(llvm::alignTo(reinterpret_cast<uintptr_t>(block) + 1, kAlignment));
  memory[-1] = block;
  return static_cast<void *>(memory);
}

} // namespace

std::string labelOf(kiln_device device) {
  return device.kind == KILN_CPU ? "cpu" : "cuda:" + std::to_string(device.index);
}

llvm::Error checkKind(kiln_device device) {
  if (device.kind != KILN_CPU && device.kind != KILN_CUDA)
    return refuse("device kind " + llvm::Twine(device.kind) + " is not KILN_CPU or KILN_CUDA");
  return llvm::Error::success();
}

llvm::Expected<std::string> nameOf(kiln_device device) {
  KILN_TRY(checkKind(device));
  if (device.kind == KILN_CPU)
    return llvm::sys::getHostCPUName().str();
  llvm::Expected<const Driver &> driver = Driver::get();
  if (!driver)
    return driver.takeError();
  llvm::Expected<const cuda::Gpu &> gpu = driver->gpu(device.index);
  if (!gpu)
    return gpu.takeError();
  return gpu->name;
}

llvm::Expected<void *> allocate(kiln_device device, size_t size) {
  if (device.kind == KILN_CPU)
    return allocateOnHost(size);
  cuda::Address address = 0;
  std::string doing = llvm::formatv("allocate {0} bytes on {1}", size, labelOf(device));
  KILN_TRY(onGpu(device, [&](const Driver &driver) {
    cuda::Result result = driver.memAlloc(&address, std::max<size_t>(size, 1));
    if (result == cuda::kSuccess)
      result = driver.memSet(address, 0, size);
    if (result == cuda::kSuccess)
      result = driver.streamSynchronize(nullptr);
    if (result != cuda::kSuccess && address != 0)
      driver.memFree(address);
    return driver.check(result, doing.c_str());
  }));
  return reinterpret_cast<void *>(address);
}

void release(kiln_device device, void *memory) {
  if (!memory)
    return;
  if (device.kind == KILN_CPU)
    return std::free(static_cast<void **>(memory)[-1]);
  llvm::consumeError(onGpu(device, [&](const Driver &driver) {
    return driver.check(driver.memFree(toAddress(memory)), "free memory");
  }));
}

llvm::Error copy(kiln_device device, void *to, const void *from, size_t size) {
  if (size == 0)
    return llvm::Error::success();
  KILN_TRY(checkRange(device, "copy to", to, size));
  KILN_TRY(checkRange(device, "copy from", from, size));
  if (device.kind == KILN_CPU) {
    std::memmove(to, from, size);
    return llvm::Error::success();
  }
  return onGpu(device, [&](const Driver &driver) {
    cuda::Result result = driver.memCopy(toAddress(to), toAddress(from), size);
    // A copy from the host returns once it is staged, too early for a launch on another stream.
    if (result == cuda::kSuccess && cuda::Memory(driver, from).type != cuda::kMemoryDevice)
      result = driver.streamSynchronize(nullptr);
    return driver.check(result, "copy memory");
  });
}

llvm::Error zero(kiln_device device, void *memory, size_t size) {
  if (size == 0)
    return llvm::Error::success();
  KILN_TRY(checkRange(device, "zero memory at", memory, size));
  if (device.kind == KILN_CPU) {
    std::memset(memory, 0, size);
    return llvm::Error::success();
  }
  return onGpu(device, [&](const Driver &driver) {
    return driver.check(driver.memSet(toAddress(memory), 0, size), "zero memory");
  });
}

llvm::Error synchronize(kiln_device device) {
  if (device.kind == KILN_CPU)
    return llvm::Error::success();
  return onGpu(device, [](const Driver &driver) {
    return driver.check(driver.contextSynchronize(), "finish the GPU's work");
  });
}

llvm::Expected<double> timeOn(kiln_device device, llvm::function_ref<llvm::Error()> work) {
  if (device.kind == KILN_CPU) {
    support::Stopwatch stopwatch;
    KILN_TRY(work());
    return stopwatch.seconds();
  }
  float milliseconds = 0;
  KILN_TRY(onGpu(device, [&](const Driver &driver) -> llvm::Error {
    const char *doing = "time the GPU's work";
    cuda::Handle start = nullptr;
    cuda::Handle stop = nullptr;
    KILN_TRY(driver.check(driver.eventCreate(&start, 0), doing));
    llvm::scope_exit destroyStart([&] { driver.eventDestroy(start); });
    KILN_TRY(driver.check(driver.eventCreate(&stop, 0), doing));
    llvm::scope_exit destroyStop([&] { driver.eventDestroy(stop); });
    KILN_TRY(driver.check(driver.eventRecord(start, nullptr), doing));
    KILN_TRY(work());
    KILN_TRY(driver.check(driver.eventRecord(stop, nullptr), doing));
    KILN_TRY(driver.check(driver.eventSynchronize(stop), doing));
    return driver.check(driver.eventElapsedTime(&milliseconds, start, stop), doing);
  }));
  return milliseconds / 1e3;
}

llvm::Error inPrimaryContext(kiln_device device, llvm::function_ref<llvm::Error()> work) {
  if (device.kind == KILN_CPU)
    return work();
  return onGpu(device, [&](const Driver &driver) -> llvm::Error {
    cuda::Context primary = KILN_TRY(driver.primaryContext(device.index));
    if (primary == KILN_TRY(driver.currentContext()))
      return work();
    KILN_TRY(awaitDefaultStream(driver));
    cuda::ContextScope scope(driver);
    KILN_TRY(scope.enter(primary));
    KILN_TRY(work());
    return awaitDefaultStream(driver);
  });
}

llvm::Error awaitPrimaryContext(kiln_device device) {
  if (device.kind == KILN_CPU)
    return llvm::Error::success();
  return onGpu(device, [&](const Driver &driver) -> llvm::Error {
    // If Kiln has not used the primary context, it has no buffer there, and making one is slow.
    cuda::Context primary = llvm::cantFail(driver.gpu(device.index)).primary;
    if (!primary || primary == KILN_TRY(driver.currentContext()))
      return llvm::Error::success();
    cuda::ContextScope scope(driver);
    KILN_TRY(scope.enter(primary));
    return awaitDefaultStream(driver);
  });
}

} // namespace kiln::runtime
