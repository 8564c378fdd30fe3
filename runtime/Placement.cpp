#include "runtime/Placement.h"

#include "runtime/Device.h"
#include "runtime/Failure.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {
namespace {

/// What the driver knows of a pointer. All is zero for ordinary host memory.
struct Memory {
  cuda::Enum type = 0;
  int ordinal = 0;
  cuda::Context context = nullptr;

  Memory(const cuda::Calls &driver, const void *pointer) {
    std::array attributes = {cuda::kPointerMemoryType, cuda::kPointerOrdinal,
                             cuda::kPointerContext};
    std::array<void *, 3> results = {&type, &ordinal, static_cast<void *>(&context)};
    if (driver.pointerGetAttributes(attributes.size(), attributes.data(), results.data(),
                                    cuda::toAddress(pointer)) != cuda::kSuccess)
      type = 0;
  }
};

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

llvm::Error fail(const Call &call, const Plan::Tensor &tensor, const llvm::Twine &what) {
  return refuse(llvm::Twine("argument '") + call.handle.slotNames()[tensor.parameter] + "' " +
                what);
}

/// A GPU's pointer that was passed as the CPU's would otherwise crash the process.
llvm::Error checkOnHost(const Plan &plan, const Call &call) {
  const cuda::Calls *driver = cuda::Driver::ifLoaded();
  if (!driver)
    return llvm::Error::success();
  for (const Plan::Tensor &tensor : plan.tensors) {
    const void *data = call.tensor(tensor.parameter)->data;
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

} // namespace

llvm::Error Placement::enter(const Plan &plan, const Call &call) {
  if (plan.device.kind == KILN_CPU)
    return checkOnHost(plan, call);
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();

  cuda::Context context = nullptr; // Memory from a pool or a virtual range has none.
  llvm::SmallVector<const Plan::Tensor *, 16> foreign;
  for (const Plan::Tensor &tensor : plan.tensors) {
    if (tensor.span.empty())
      continue;
    const Memory memory(*driver, call.tensor(tensor.parameter)->data);
    if (memory.type == 0)
      return fail(call, tensor,
                  "is in host memory that " + labelOf(plan.device) +
                      " cannot reach; copy it to the GPU, or pin it");
    const bool isLocal = memory.type == cuda::kMemoryDevice && memory.ordinal == plan.device.index;
    if (isLocal && !context)
      context = memory.context;
    if (!isLocal || (memory.context && memory.context != context))
      foreign.push_back(&tensor);
  }

  KILN_TRY(scope.emplace(*driver).enter(context, plan.device.index));
  for (const Plan::Tensor *tensor : foreign) {
    const void *data = call.tensor(tensor->parameter)->data;
    if (currentContextReaches(*driver, data))
      continue;
    const int ordinal = Memory(*driver, data).ordinal;
    return fail(call, *tensor,
                llvm::formatv("is memory of {0}cuda:{1}, which the launch on {2} cannot reach",
                              ordinal == plan.device.index ? "another context of " : "", ordinal,
                              labelOf(plan.device)));
  }
  return llvm::Error::success();
}

} // namespace kiln::runtime
