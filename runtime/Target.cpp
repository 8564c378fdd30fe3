#include "runtime/Target.h"

#include "codegen/Codegen.h"
#include "runtime/Failure.h"
#include "runtime/cuda/Driver.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace kiln::runtime {

llvm::Expected<Target> Target::of(kiln_device device) {
  if (device.kind == KILN_CPU)
    return Target{std::nullopt, codegen::hostKey()};
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  llvm::Expected<const cuda::Gpu &> gpu = driver->gpu(device.index);
  if (!gpu)
    return gpu.takeError();
  for (unsigned architecture : llvm::reverse(codegen::gpuArchitectures()))
    if (architecture <= gpu->capability)
      return Target{architecture, llvm::formatv("sm_{0} {1}", gpu->capability, driver->version)};
  return systemFailure(llvm::formatv("cuda:{0} ({1}) is sm_{2}, but Kiln needs sm_{3} or later",
                                     device.index, gpu->name, gpu->capability,
                                     codegen::gpuArchitectures().front()));
}

llvm::Expected<Target> Target::parse(llvm::StringRef name) {
  std::string known;
  for (unsigned architecture : codegen::gpuArchitectures()) {
    Target target{architecture, {}};
    if (target.name() == name)
      return target;
    known += target.name() + ", ";
  }
  if (name == "cpu")
    return Target{};
  return refuse("there is no target '" + name + "'; the targets are " + known + "and cpu");
}

std::string Target::name() const {
  return architecture ? "sm_" + std::to_string(*architecture) : "cpu";
}

} // namespace kiln::runtime
