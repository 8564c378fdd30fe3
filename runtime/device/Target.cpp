#include "runtime/device/Target.h"

#include "runtime/device/cuda/Driver.h"
#include "runtime/interface/Failure.h"

#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {

llvm::Expected<support::Target> targetOf(kiln_device device) {
  if (device.kind == KILN_CPU)
    return support::Target::cpu();
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  llvm::Expected<const cuda::Gpu &> gpu = driver->gpu(device.index);
  if (!gpu)
    return gpu.takeError();
  std::optional<support::Machine> machine = support::Machine::portableFor(gpu->capability);
  if (!machine)
    return systemFailure(llvm::formatv("cuda:{0} ({1}) is sm_{2}, but Kiln needs {3} or later",
                                       device.index, gpu->name, gpu->capability,
                                       support::Machine::all().front().isa.name()));
  machine->smCount = gpu->smCount;
  machine->sharedBytes = gpu->sharedBytes;
  return support::Target{support::Backend::Ptx, *machine,
                         llvm::formatv("sm_{0} {1}", gpu->capability, driver->version)};
}

} // namespace kiln::runtime
