#include "runtime/launch/Placement.h"

#include "runtime/device/Device.h"
#include "runtime/interface/Failure.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {
namespace {

using cuda::Memory;

bool isManaged(const cuda::Calls &driver, const void *pointer) {
  unsigned managed = 0;
  driver.pointerGetAttribute(&managed, cuda::kPointerIsManaged, cuda::toAddress(pointer));
  return managed != 0;
}

bool currentContextReaches(const cuda::Calls &driver, const void *pointer) {
  cuda::Address reached = 0;
  return driver.pointerGetAttribute(&reached, cuda::kPointerOnDevice, cuda::toAddress(pointer)) ==
             cuda::kSuccess &&
         reached == cuda::toAddress(pointer);
}

llvm::Error fail(const RawCall &call, const Plan::Tensor &tensor, const llvm::Twine &what) {
  return refuse(llvm::Twine("argument '") + call.handle.slotNames()[tensor.parameter] + "' " +
                what);
}

/// A GPU's pointer that was passed as the CPU's would otherwise crash the process.
llvm::Error checkOnHost(const Plan &plan, const RawCall &call) {
  const cuda::Calls *driver = cuda::Driver::ifLoaded();
  if (!driver)
    return llvm::Error::success();
  for (const Plan::Tensor &tensor : plan.tensors) {
    const void *data = tensor.in(call).data;
    if (tensor.span.empty())
      continue;
    if (Memory memory(*driver, data);
        memory.type == cuda::kMemoryDevice && !isManaged(*driver, data))
      return fail(
          call, tensor,
          llvm::formatv("is said to be on the CPU, but it is memory of cuda:{0}", memory.ordinal));
  }
  return llvm::Error::success();
}

/// Addresses that were memory of a context when they were last looked up. A lookup costs 40 ns, so
/// a launch spares it for all but the tensor that decides the context. A stale entry can only let
/// through a pointer that the caller has freed, and still calls the GPU's.
class KnownAddresses {
public:
  bool contains(const void *pointer, cuda::Context context) const {
    return entries[indexOf(pointer)].load(std::memory_order_relaxed) == tagOf(pointer, context);
  }
  void add(const void *pointer, cuda::Context context) {
    entries[indexOf(pointer)].store(tagOf(pointer, context), std::memory_order_relaxed);
  }

private:
  static constexpr unsigned kIndexBits = 12;

  static uint64_t mix(const void *pointer) { return cuda::toAddress(pointer) * 0x9E3779B97F4A7C15; }
  static size_t indexOf(const void *pointer) { return mix(pointer) >> (64 - kIndexBits); }
  static uint64_t tagOf(const void *pointer, cuda::Context context) {
    return cuda::toAddress(pointer) ^ mix(context);
  }

  std::array<std::atomic<uint64_t>, 1 << kIndexBits> entries{};
};

constinit KnownAddresses knownAddresses;

/// For a tensor that is not plainly memory of the current context.
llvm::Error checkReachable(const cuda::Driver &driver, const Plan &plan, const RawCall &call,
                           const Plan::Tensor &tensor, void *stream) {
  const kiln_tensor &view = tensor.in(call);
  const Memory memory(driver, view.data);
  if (memory.type == 0) {
    // What a graph allocates has an address while it is captured, but no memory yet.
    if (view.device.kind == KILN_CUDA && cuda::isCapturing(driver, stream))
      return llvm::Error::success();
    return fail(call, tensor,
                "is in host memory that " + labelOf(plan.device) +
                    " cannot reach; copy it to the GPU, or pin it");
  }
  if (currentContextReaches(driver, view.data))
    return llvm::Error::success();
  return fail(call, tensor,
              llvm::formatv("is memory of {0}cuda:{1}, which the launch on {2} cannot reach",
                            memory.ordinal == plan.device.index ? "another context of " : "",
                            memory.ordinal, labelOf(plan.device)));
}

} // namespace

llvm::Error Placement::enter(const Plan &plan, const RawCall &call, void *stream) {
  if (plan.device.kind == KILN_CPU)
    return checkOnHost(plan, call);
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();

  cuda::Context context = nullptr;
  llvm::SmallVector<const Plan::Tensor *, 16> foreign;
  for (const Plan::Tensor &tensor : plan.tensors) {
    const kiln_tensor &view = tensor.in(call);
    if (tensor.span.empty() ||
        (context && view.device.kind == KILN_CUDA && knownAddresses.contains(view.data, context)))
      continue;
    const Memory memory(*driver, view.data);
    if (memory.type != cuda::kMemoryDevice || memory.ordinal != plan.device.index ||
        (context && memory.context && memory.context != context))
      foreign.push_back(&tensor);
    else if (!context)
      context = memory.context;
    else
      knownAddresses.add(view.data, context);
  }

  KILN_TRY(scope.emplace(*driver).enter(context, plan.device.index));
  for (const Plan::Tensor *tensor : foreign)
    KILN_TRY(checkReachable(*driver, plan, call, *tensor, stream));
  return llvm::Error::success();
}

} // namespace kiln::runtime
