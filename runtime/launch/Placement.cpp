#include "runtime/launch/Placement.h"

#include "runtime/device/Device.h"
#include "runtime/interface/Failure.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {
namespace {

using cuda::Memory;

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
    if (tensor.span.empty())
      continue;
    if (std::optional<int> gpu = cuda::gpuOfDeviceMemory(*driver, tensor.in(call).data))
      return fail(call, tensor,
                  llvm::formatv("is said to be on the CPU, but it is memory of cuda:{0}", *gpu));
  }
  return llvm::Error::success();
}

/// Addresses on a GPU that a context could reach when they were last looked up. A lookup costs
/// 40 ns, so a launch spares it for all but the tensor that decides the context. A stale entry can
/// only let through a pointer that the caller has freed, and still calls the GPU's.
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

/// Which contexts can reach the tensors of one launch on a GPU.
class Reach {
public:
  Reach(const cuda::Driver &driver, const Plan &plan, const RawCall &call, void *stream)
      : driver(driver), plan(plan), call(call), stream(stream) {
    for (const Plan::Tensor &tensor : plan.tensors) {
      if (tensor.span.empty())
        continue;
      if (const Memory memory(driver, tensor.in(call).data); isOnGpu(memory) && memory.context) {
        firstOwned = &tensor;
        owner = memory.context;
        break;
      }
    }
  }

  /// The first tensor that `current`, which is on the launch's GPU, cannot reach; or null.
  const Plan::Tensor *firstBeyond(cuda::Context current) const {
    for (const Plan::Tensor &tensor : plan.tensors)
      if (!tensor.span.empty() && !reaches(current, tensor))
        return &tensor;
    return nullptr;
  }

  /// Refuses such a tensor. `where` describes `current`.
  llvm::Error require(cuda::Context current, const char *where) const {
    const Plan::Tensor *tensor = firstBeyond(current);
    if (!tensor)
      return llvm::Error::success();
    const Memory memory(driver, tensor->in(call).data);
    if (memory.type == 0)
      return fail(call, *tensor,
                  "is in host memory that " + labelOf(plan.device) +
                      " cannot reach; copy it to the GPU, or pin it");
    if (memory.ordinal == plan.device.index)
      return fail(call, *tensor,
                  llvm::formatv("is memory of another context of {0}, which the launch in {1} "
                                "cannot reach",
                                labelOf(plan.device), where));
    return fail(call, *tensor,
                llvm::formatv("is memory of cuda:{0}, which the launch on {1} cannot reach",
                              memory.ordinal, labelOf(plan.device)));
  }

  /// The context of the first tensor on the launch's GPU that has one.
  cuda::Context owner = nullptr;

private:
  bool isOnGpu(const Memory &memory) const {
    return memory.type == cuda::kMemoryDevice && memory.ordinal == plan.device.index;
  }

  bool reaches(cuda::Context current, const Plan::Tensor &tensor) const {
    const kiln_tensor &view = tensor.in(call);
    if (&tensor == firstOwned)
      return current == owner || currentContextReaches(driver, view.data);
    if (view.device.kind == KILN_CUDA && knownAddresses.contains(view.data, current))
      return true;
    const Memory memory(driver, view.data);
    // What a graph allocates has an address while it is captured, but no memory yet.
    if (memory.type == 0)
      return view.device.kind == KILN_CUDA && cuda::isCapturing(driver, stream);
    const bool isOwn = isOnGpu(memory) && (!memory.context || memory.context == current);
    if (!isOwn && !currentContextReaches(driver, view.data))
      return false;
    if (isOnGpu(memory))
      knownAddresses.add(view.data, current);
    return true;
  }

  const cuda::Driver &driver;
  const Plan &plan;
  const RawCall &call;
  void *stream;
  const Plan::Tensor *firstOwned = nullptr;
};

} // namespace

llvm::Error Placement::enter(const Plan &plan, const RawCall &call, void *stream) {
  if (plan.device.kind == KILN_CPU)
    return checkOnHost(plan, call);
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  const int gpu = plan.device.index;
  const Reach reach(*driver, plan, call, stream);

  // The driver runs a kernel in its stream's context, whichever is current.
  if (!cuda::isDefaultStream(stream)) {
    cuda::Context context = KILN_TRY(driver->contextOf(stream));
    KILN_TRY(scope.emplace(*driver).enter(context));
    if (const int other = context == reach.owner ? gpu : driver->currentGpu().value_or(gpu);
        other != gpu)
      return refuse(llvm::formatv("the stream {0} belongs to cuda:{1}, but the tensors are on {2}",
                                  stream, other, labelOf(plan.device)));
    return reach.require(context, "the stream's context");
  }

  // The caller's other work is on the current context's default stream. No other is in order with
  // that, not even the primary context's where the current one is a green part of it.
  cuda::Context current = KILN_TRY(driver->currentContext());
  if (current && (current == reach.owner || driver->currentGpu() == gpu) &&
      !reach.firstBeyond(current))
    return llvm::Error::success();

  cuda::Context context = reach.owner ? reach.owner : KILN_TRY(driver->primaryContext(gpu));
  KILN_TRY(scope.emplace(*driver).enter(context));
  return reach.require(context, "the other tensors' context");
}

} // namespace kiln::runtime
