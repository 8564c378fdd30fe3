// The NVIDIA driver, opened on first use, and its devices and contexts.
#pragma once

#include "llvm/Support/Error.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>

namespace kiln::runtime::cuda {

using Enum = unsigned;
using Result = Enum;
using Handle = void *;
using Context = Handle;
using Address = unsigned long long;

#define KILN_CUDA_CONSTANT(name, original, value) inline constexpr Enum name = value;
#include "runtime/device/cuda/DriverCalls.def"

inline Address toAddress(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// Null, `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD` name a stream of whichever context is
/// current.
inline bool isDefaultStream(Handle stream) { return toAddress(stream) <= 2; }

/// `CUlaunchAttribute`, whose value is a union of 64 bytes.
struct LaunchAttribute {
  Enum id;
  alignas(8) std::array<unsigned, 16> value;
};

/// `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned dynamicSharedBytes;
  Handle stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

struct Calls {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define KILN_CUDA_CALL(member, symbol, parameters) Result(*member) parameters = nullptr;
#include "runtime/device/cuda/DriverCalls.def"
  /// `cuStreamGetCtx_v2`, which is null before CUDA 12.5. It gives a green context apart from the
  /// primary one that it is a part of.
  Result (*streamGetContexts)(Handle, Context *, Handle *) = nullptr;
};

/// What the driver knows of a pointer. All is zero for ordinary host memory.
struct Memory {
  Memory(const Calls &driver, const void *pointer) {
    // Unlike the singular form, this does not fail on host memory, which sanitizers would report.
    std::array attributes = {kPointerMemoryType, kPointerOrdinal, kPointerContext};
    std::array<void *, 3> results = {&type, &ordinal, static_cast<void *>(&context)};
    if (driver.pointerGetAttributes(attributes.size(), attributes.data(), results.data(),
                                    toAddress(pointer)) != kSuccess)
      type = 0;
  }

  Enum type = 0;
  int ordinal = 0;
  Context context = nullptr; ///< Memory from a pool or a virtual range has none.
};

/// The GPU that has this memory, if the CPU cannot reach it.
std::optional<int> gpuOfDeviceMemory(const Calls &driver, const void *pointer);

struct Gpu {
  int handle = 0;
  unsigned capability = 0; ///< 90 for an H100.
  int smCount = 0;
  int sharedBytes = 0; ///< The most that one block may ask for.
  std::string name;
  mutable std::atomic<Context> primary = nullptr;
};

/// Such as "12.4" for 12040.
std::string formatCudaVersion(int version);

class Driver : public Calls {
public:
  /// Opens and initialises the driver, or says why there is no usable GPU.
  static llvm::Expected<const Driver &> get();
  /// The calls of a driver that this process has already loaded and may use, else null. It
  /// initialises nothing, so that a program that keeps to the CPU can still fork.
  static const Calls *ifLoaded();

  /// Turns a result into an error that names what was being done.
  llvm::Error check(Result result, const char *doing) const {
    return result == kSuccess ? llvm::Error::success() : describe(result, doing);
  }

  int gpuCount() const { return static_cast<int>(gpus.size()); }
  llvm::Expected<const Gpu &> gpu(int index) const;
  /// Retained for good.
  llvm::Expected<Context> primaryContext(int index) const;

  /// Null where the thread has none.
  llvm::Expected<Context> currentContext() const;
  /// The index of the current context's GPU; none if that context was destroyed. There must be one.
  std::optional<int> currentGpu() const;
  /// Of a stream that is not a default one.
  llvm::Expected<Context> contextOf(Handle stream) const;

  /// The latest CUDA that the driver is for: 12040 is 12.4.
  int cudaVersion = 0;
  /// Changes whenever the driver's compiler may have.
  std::string version;

private:
  llvm::Error start();
  llvm::Error describe(Result result, const char *doing) const;

  std::deque<Gpu> gpus;
};

/// Makes a context current for a scope, and then leaves the thread as it was.
class ContextScope {
public:
  explicit ContextScope(const Driver &driver) : driver(driver) {}
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    if (pushed)
      driver.contextPop(&pushed);
  }

  /// A scope takes one call of one of these.
  llvm::Error enter(Context context);
  llvm::Error enterPrimary(int index);
  /// Stays in the current context if that is on GPU `index`, and else enters the primary one.
  llvm::Error enterGpu(int index);

private:
  const Driver &driver;
  Context pushed = nullptr;
};

/// For a scope, lets this thread compile and load without spoiling a graph that is being captured.
class RelaxedCapture {
public:
  explicit RelaxedCapture(const Driver &driver) : driver(driver) {
    driver.exchangeCaptureMode(&mode);
  }
  RelaxedCapture(const RelaxedCapture &) = delete;
  RelaxedCapture &operator=(const RelaxedCapture &) = delete;
  ~RelaxedCapture() { driver.exchangeCaptureMode(&mode); }

private:
  const Driver &driver;
  Enum mode = kCaptureRelaxed;
};

} // namespace kiln::runtime::cuda
