#include "runtime/launch/Variant.h"

#include "support/ForkGuard.h"
#include "support/Try.h"

namespace kiln::runtime {

llvm::Expected<std::shared_ptr<const Variant>>
Variant::load(VariantInterface interface, std::string code, support::Backend backend) {
  auto variant = std::make_shared<Variant>();
  variant->interface = std::move(interface);
  variant->code = std::move(code);
  if (backend == support::Backend::Host) {
    KILN_TRY(CpuKernel::load(variant->code).moveInto(variant->cpu));
    return variant;
  }
  llvm::Expected<const cuda::Driver &> driver = cuda::Driver::get();
  if (!driver)
    return driver.takeError();
  KILN_TRY(cuda::LoadedKernel::load(*driver, variant->code, variant->interface.entry,
                                    variant->interface.launch)
               .moveInto(variant->gpu));
  return variant;
}

Variant::~Variant() {
  support::ForkGuard guard;
  cpu.reset();
}

} // namespace kiln::runtime
