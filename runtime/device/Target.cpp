#include "runtime/device/Target.h"

#include "runtime/device/Device.h"
#include "runtime/device/cuda/Driver.h"
#include "runtime/interface/Failure.h"

#include "llvm/Support/FormatVariadic.h"
#include <cstdlib>

namespace kiln::runtime {
namespace {

/// Older code runs on a later GPU, and gives the same bits.
std::optional<support::Machine> machineFor(unsigned capability, int cudaVersion) {
  if (cudaVersion < 12080) // sm_120 needs PTX 8.7.
    capability = std::min(capability, 100U);
  if (cudaVersion < 12070) // sm_100 needs PTX 8.6.
    capability = std::min(capability, 90U);
  std::optional<support::Machine> machine = support::Machine::portableFor(capability);
  if (capability == 89 && cudaVersion < kCudaWithPtx81)
    machine->features.convertsFp8 = false;
  return machine ? std::optional(machine->withOwnInstructions()) : std::nullopt;
}

/// The machine that `KILN_MACHINE` named when it was first read, if any.
llvm::Expected<std::optional<support::Machine>> askedMachine() {
  static const std::string &name = *new std::string(llvm::StringRef(std::getenv("KILN_MACHINE")));
  if (name.empty())
    return std::nullopt;
  const std::optional<support::Target> target =
      llvm::expectedToOptional(support::Target::parse(name));
  if (!target || !target->isGpu())
    return refuse("KILN_MACHINE is '" + name + "', but it must be a GPU's target, such as sm_80");
  return target->machine;
}

} // namespace

llvm::Expected<support::Target> targetOf(kiln_device device) {
  KILN_TRY(checkKind(device));
  const std::optional<support::Machine> asked = KILN_TRY(askedMachine());
  if (device.kind == KILN_CPU)
    return asked ? support::Target::cpu(*asked) : support::Target::cpu();
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  llvm::Expected<const cuda::Gpu &> gpu = driver->gpu(device.index);
  if (!gpu)
    return gpu.takeError();
  std::optional<support::Machine> machine = machineFor(gpu->capability, driver->cudaVersion);
  if (!machine)
    return systemFailure(llvm::formatv("cuda:{0} ({1}) is sm_{2}, but Kiln needs {3} or later",
                                       device.index, gpu->name, gpu->capability,
                                       support::Machine::all().front().isa.name()));
  if (asked && !asked->isa.runsOn(gpu->capability))
    return refuse(llvm::formatv("KILN_MACHINE is {0}, whose code does not run on cuda:{1} ({2})",
                                asked->isa.name(), device.index, gpu->name));
  if (asked) {
    // The sums are the hardware's, whichever instruction asks for them.
    const bool hasHopperSums = machine->features.hasHopperSums;
    machine = asked;
    machine->features.hasHopperSums = hasHopperSums;
  }
  machine->smCount = gpu->smCount;
  machine->sharedBytes = gpu->sharedBytes;
  return support::Target{support::Backend::Ptx, *machine,
                         llvm::formatv("sm_{0} {1}", gpu->capability, driver->version)};
}

llvm::Error checkAnyGpuIsSupported() {
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  for (int index = 1; index < driver->gpuCount(); ++index)
    if (llvm::expectedToOptional(targetOf({KILN_CUDA, index})))
      return llvm::Error::success();
  return targetOf({KILN_CUDA, 0}).takeError();
}

} // namespace kiln::runtime
